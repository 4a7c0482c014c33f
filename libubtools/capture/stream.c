#include "capture/stream.h"

#include "base/util.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum {
    BUFFER = 128 * 1024,
    BLOCK_START = 12,                 /* a pcapng block's type, length and first word */
    QUEUE = BUFFER / BLOCK_START * 2, /* more packets than stdio can have read ahead */
    GZIP_MAGIC = 0x1f,                /* no pcap magic starts so */
    SECTION_BLOCK = 0x0a0d0d0a,
    LITTLE_ENDIAN_MAGIC = 0x1a2b3c4d,
    OLD_PACKET_BLOCK = 2,
    SIMPLE_PACKET_BLOCK = 3,
    ENHANCED_PACKET_BLOCK = 6,
};

/* Follows the pcapng blocks that pass, only to queue each packet's interface. */
struct block_watch {
    uint8_t start[BLOCK_START];
    size_t have;
    size_t to_skip;
    bool in_section, little_endian;
    uint64_t queued, taken;
    uint32_t interfaces[QUEUE];
};

struct stream {
    int fd;
    off_t size;
    bool started, compressed, inside_member;
    const char *fault;
    z_stream zlib;
    struct block_watch watch;
    uint8_t input[BUFFER];
    char output[BUFFER];
};

static void see_block(struct block_watch *watch)
{
    if (load_le32(watch->start) == SECTION_BLOCK) {
        watch->in_section = true;
        watch->little_endian = load_le32(watch->start + 8) == LITTLE_ENDIAN_MAGIC;
    }
    uint32_t (*load)(const uint8_t *) = watch->little_endian ? load_le32 : load_be32;
    uint32_t type = load(watch->start);
    uint32_t word = load(watch->start + 8);
    watch->have = 0;
    watch->to_skip = watch->in_section ? load(watch->start + 4) - BLOCK_START : SIZE_MAX;
    if (type == OLD_PACKET_BLOCK)
        word = watch->little_endian ? word & 0xffff : word >> 16;
    if (type == OLD_PACKET_BLOCK || type == SIMPLE_PACKET_BLOCK || type == ENHANCED_PACKET_BLOCK)
        watch->interfaces[watch->queued++ % QUEUE] = type == SIMPLE_PACKET_BLOCK ? 0 : word;
}

static void watch_blocks(struct block_watch *watch, const char *bytes, size_t count)
{
    while (count) {
        size_t step = MIN(count, watch->to_skip ? watch->to_skip : BLOCK_START - watch->have);
        if (watch->to_skip) {
            watch->to_skip -= step;
        } else {
            memcpy(watch->start + watch->have, bytes, step);
            if ((watch->have += step) == BLOCK_START)
                see_block(watch);
        }
        bytes += step;
        count -= step;
    }
}

uint32_t stream_next_interface(struct stream *stream)
{
    struct block_watch *watch = &stream->watch;
    return watch->taken < watch->queued ? watch->interfaces[watch->taken++ % QUEUE] : 0;
}

static ssize_t fail_gzip(struct stream *stream, const char *fault)
{
    stream->fault = fault;
    errno = EIO;
    return -1;
}

/* Not gzread(): it waits for a full buffer, and would hold back the packets of a live pipe. */
static ssize_t read_gzip(struct stream *stream, char *buffer, size_t size)
{
    z_stream *zlib = &stream->zlib;
    zlib->next_out = (Bytef *)buffer;
    zlib->avail_out = (uInt)size;
    while (!stream->fault) {
        uInt unread = zlib->avail_in;
        int status = inflate(zlib, Z_NO_FLUSH);
        stream->inside_member |= zlib->avail_in != unread;
        if (status == Z_STREAM_END) {
            inflateReset(zlib);
            stream->inside_member = false;
        } else if (status != Z_OK && status != Z_BUF_ERROR) {
            stream->fault = "the gzip data is damaged";
        }
        if (zlib->avail_out < size)
            return (ssize_t)(size - zlib->avail_out);
        if (zlib->avail_in || stream->fault)
            continue;
        ssize_t count = read(stream->fd, stream->input, sizeof stream->input);
        if (count == 0 && stream->inside_member)
            return fail_gzip(stream, "the gzip data is truncated");
        if (count <= 0)
            return count;
        zlib->next_in = stream->input;
        zlib->avail_in = (uInt)count;
    }
    return fail_gzip(stream, stream->fault);
}

static ssize_t read_stream(void *cookie, char *buffer, size_t size)
{
    struct stream *stream = cookie;
    size = MIN(size, BUFFER);
    ssize_t count = 0;
    if (!stream->compressed) {
        bool first = !stream->started;
        stream->started = true;
        count = read(stream->fd, buffer, size);
        if (first && count > 0 && buffer[0] == GZIP_MAGIC) {
            stream->compressed = true;
            stream->zlib.next_in = memcpy(stream->input, buffer, (size_t)count);
            stream->zlib.avail_in = (uInt)count;
        }
    }
    if (stream->compressed)
        count = read_gzip(stream, buffer, size);
    if (count > 0)
        watch_blocks(&stream->watch, buffer, (size_t)count);
    return count;
}

static int close_stream(void *cookie)
{
    return close(((struct stream *)cookie)->fd);
}

void stream_free(struct stream *stream)
{
    if (stream)
        inflateEnd(&stream->zlib);
    free(stream);
}

/* Such a file needs nothing from us, and stdio reads its own files faster. */
static bool is_plain_pcap(const struct stream *stream)
{
    uint8_t magic[4];
    return stream->size && pread(stream->fd, magic, sizeof magic, 0) == sizeof magic &&
           magic[0] != GZIP_MAGIC && load_le32(magic) != SECTION_BLOCK;
}

struct stream *stream_open(const char *path, FILE **file, struct ubt_error *error)
{
    int fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                    : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        ubt_fail_errno(error, path);
        return NULL;
    }
    struct stream *stream = calloc(1, sizeof *stream);
    if (!stream) {
        close(fd);
        ubt_fail_memory(error);
        return NULL;
    }
    stream->fd = fd;
    struct stat status;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        stream->size = status.st_size;
    cookie_io_functions_t functions = {.read = read_stream, .close = close_stream};
    if (inflateInit2(&stream->zlib, MAX_WBITS + 16) != Z_OK ||
        !(*file = is_plain_pcap(stream) ? fdopen(fd, "r") : fopencookie(stream, "r", functions))) {
        close(fd);
        stream_free(stream);
        ubt_fail_memory(error);
        return NULL;
    }
    setvbuf(*file, stream->output, _IOFBF, sizeof stream->output);
    __fsetlocking(*file, FSETLOCKING_BYCALLER);
    return stream;
}

double stream_progress(const struct stream *stream)
{
    return stream->size ? MIN((double)lseek(stream->fd, 0, SEEK_CUR) / (double)stream->size, 1.0)
                        : -1;
}

const char *stream_fault(const struct stream *stream)
{
    return stream->fault;
}
