#include <ubtools/capture.h>

#include "base/util.h"

#include <fcntl.h>
#include <pcap/pcap.h>
#include <stdlib.h>
#include <unistd.h>

enum { SNAP_LENGTH = 262144 };

struct ubt_capture_writer {
    pcap_t *pcap;
    pcap_dumper_t *dumper;
    char name[];
};

struct ubt_capture_writer *ubt_capture_create(const char *path, int link_type,
                                              struct ubt_error *error)
{
    bool to_stdout = strcmp(path, "-") == 0;
    const char *name = to_stdout ? "standard output" : path;
    FILE *file =
        to_stdout ? fdopen(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0), "wb") : fopen(path, "wbe");
    if (!file) {
        ubt_fail_errno(error, name);
        return NULL;
    }
    struct ubt_capture_writer *writer = calloc(1, sizeof *writer + strlen(name) + 1);
    pcap_t *pcap =
        pcap_open_dead_with_tstamp_precision(link_type == UBT_LINK_RAW_IP ? DLT_RAW : link_type,
                                             SNAP_LENGTH, PCAP_TSTAMP_PRECISION_NANO);
    if (writer && pcap && (writer->dumper = pcap_dump_fopen(pcap, file))) {
        writer->pcap = pcap;
        memcpy(writer->name, name, strlen(name) + 1);
        return writer;
    }
    if (writer && pcap)
        ubt_fail(error, UBT_ERR_IO, "%s: %s", name, pcap_geterr(pcap));
    else
        ubt_fail_memory(error);
    if (pcap)
        pcap_close(pcap);
    fclose(file);
    free(writer);
    return NULL;
}

int ubt_capture_write(struct ubt_capture_writer *writer, const struct ubt_record *record,
                      struct ubt_error *error)
{
    struct pcap_pkthdr header = {
        .ts = {record->time_ns / NS_PER_S, record->time_ns % NS_PER_S},
        .caplen = record->captured,
        .len = record->length,
    };
    pcap_dump((u_char *)writer->dumper, &header, record->data);
    return ferror(pcap_dump_file(writer->dumper)) ? ubt_fail_errno(error, writer->name) : 0;
}

int ubt_capture_write_native(struct ubt_capture_writer *writer, const struct ubt_frame *frame,
                             int64_t time_ns, enum ubt_direction direction, struct ubt_error *error)
{
    uint8_t bytes[UBT_MAX_NATIVE_PREFIX + UBT_MAX_FLIT_BYTES];
    if (!ubt_form_name(frame->form) || frame->captured > UBT_MAX_FLIT_BYTES)
        return ubt_fail(error, UBT_ERR_INVALID, "not a native UB frame");
    uint32_t prefix = (uint32_t)ubt_native_prefix(bytes, frame->form, direction);
    memcpy(bytes + prefix, frame->data, frame->captured);
    struct ubt_record record = {
        .data = bytes,
        .captured = prefix + frame->captured,
        .length = prefix + frame->length,
        .time_ns = time_ns,
    };
    return ubt_capture_write(writer, &record, error);
}

int ubt_capture_flush(struct ubt_capture_writer *writer, struct ubt_error *error)
{
    bool failed = pcap_dump_flush(writer->dumper) < 0 || ferror(pcap_dump_file(writer->dumper));
    return failed ? ubt_fail_errno(error, writer->name) : 0;
}

int ubt_capture_finish(struct ubt_capture_writer *writer, struct ubt_error *error)
{
    if (!writer)
        return 0;
    int status = ubt_capture_flush(writer, error);
    pcap_dump_close(writer->dumper);
    pcap_close(writer->pcap);
    free(writer);
    return status;
}
