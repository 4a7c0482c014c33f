/* Input: what a stranger sends to ubperf's listener. A test that it would accept is begun. */
#include "support/fuzz.h"

#include "ubperf/greeting.h"
#include "ubperf/messages.h"
#include "ubperf/side.h"

#include <sys/socket.h>
#include <unistd.h>

enum { MOST_MEMORY = 1 << 20, ROUNDS = 3 };

static void begin_test(const struct test *test, const struct ubt_queue_descriptor *descriptors)
{
    struct ubt_error error;
    struct ubt_source *source =
        ubt_source_open("soft:mesh:2", &(struct ubt_source_options){0}, &error);
    struct ubt_device *device =
        ubt_device_open(&(struct ubt_device_options){.fabric = source}, &error);
    struct ubt_address local = ubt_cna_address(1), peer = ubt_cna_address(2);
    struct side *side = open_side(device, test, false, &local, &peer, &error);
    if (side && connect_side(side, descriptors, &error) == 0)
        for (int i = 0; i < ROUNDS && step(&side, 1, i, &error) == 0; i++)
            tally_of(side);
    close_side(side);
    ubt_device_close(device);
    ubt_source_close(source);
}

/* A connection on which the peer has said all this, and then hung up. */
static struct control connection_with(const uint8_t *data, size_t size)
{
    int fds[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds) < 0 ||
        write(fds[1], data, size) < 0 || close(fds[1]) < 0)
        abort();
    return (struct control){.fd = fds[0]};
}

/* The challenge is random, so no input can hold its proof. */
static void greet_with_key(const uint8_t *data, size_t size)
{
    g_autoptr(GBytes) key = g_bytes_new_static("key", 3);
    struct stranger stranger = {.control = connection_with(data, size)};
    struct ubt_error error;
    enum standing standing = UNDECIDED;
    while (standing == UNDECIDED)
        standing = hear_stranger(&stranger, key, &error);
    if (standing == ELIGIBLE || stranger.control.bytes_said > size)
        abort();
    hang_up(&stranger.control);
    struct control client = connection_with(data, size);
    greet_listener(&client, NULL, &error);
    hang_up(&client);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct ubt_queue_descriptor descriptors[MOST_STREAMS];
    greet_with_key(data, size);
    struct control control = connection_with(data, size);
    struct ubt_error error;
    for (json_object *message; hear(&control, &message, &error) > 0; json_object_put(message)) {
        struct test test;
        read_tally(message, &(struct tally){0});
        read_posted(message, (uint64_t[2]){0}, 2);
        if (read_test(message, &test, &error) == 0 &&
            read_descriptors(message, descriptors, stream_count(&test), &error) == 0 &&
            memory_needed(&test, false) <= MOST_MEMORY)
            begin_test(&test, descriptors);
    }
    hang_up(&control);
    return 0;
}
