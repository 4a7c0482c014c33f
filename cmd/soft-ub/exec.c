/* soft-ub exec: a program with a URMA device of its own. */
#include "base/names.h"
#include "common/ends.h"
#include "datapath/soft_device.h"
#include "soft-ub/soft-ub.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { CANNOT_RUN = 126, NOT_FOUND = 127 };

/* Opening an endpoint for a moment shows that the address can be had. */
static bool try_address(const char *text, uint16_t port, struct ubt_address *address,
                        struct ubt_error *error)
{
    g_autofree char *name = g_strconcat("uboe:", text, NULL);
    struct ubt_device *device =
        ubt_device_open(&(struct ubt_device_options){.name = name, .port = port}, error);
    if (device)
        *address = ubt_device_facts(device)->address;
    ubt_device_close(device);
    return device;
}

/*
 * Programs that start together, as ranks do, open their devices later, and would all find the same
 * address free. So each inherits an abstract Unix socket that is named after its own.
 */
static int reserve_address(const char *text, uint16_t port)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "ubtools/exec/%s/%u", text, port);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    if (fd >= 0 && bind(fd, (struct sockaddr *)&name, sizeof name) < 0) {
        close(fd);
        return -1;
    }
    return fd;
}

static bool choose_address(const char *given, uint16_t port, struct ubt_address *address,
                           struct ubt_error *error)
{
    if (given)
        return try_address(given, port, address, error);
    ubt_fail(error, UBT_ERR_LIMIT, "all addresses from 127.0.0.128 to 127.0.0.255 are taken");
    for (unsigned last = 128; last <= UINT8_MAX; last++) {
        g_autofree char *text = g_strdup_printf("127.0.0.%u", last);
        int reservation = reserve_address(text, port);
        if (reservation < 0)
            continue;
        if (try_address(text, port, address, error))
            return true;
        close(reservation);
    }
    return false;
}

int run_exec(void *data, int argc, char **argv)
{
    struct context *context = data;
    const char *given = NULL;
    uint64_t port = UBT_UDP_PORT;
    const struct cli_option options[] = {
        {"address", 0, "IP",
         "an address of this host, which becomes the device's EID; by default a free one on "
         "loopback",
         .text = &given},
        {"port", 0, "N", "the UDP port, which must be the peers' too (4792)", .number = &port,
         .least = 1, .most = UINT16_MAX},
        {0},
    };
    struct cli_command details = {
        .stops_at_operand = true,
        .groups = {{"Options", options}},
        .epilogue = "The device is " SOFT_DEVICE
                    ". It speaks UB over Ethernet, and needs no running fabric.\n\n"
                    "Example:\n"
                    "  soft-ub exec --address 127.0.0.2 -- urma_perftest write_bw -d softub0 &\n"
                    "  soft-ub exec --address 127.0.0.3 -- urma_perftest write_bw -d softub0 -S "
                    "127.0.0.1\n"};
    if (!parse_command("soft-ub", context->command, details, argc, argv, &context->operands))
        return context->operands.status;
    char folder[PATH_MAX];
    struct ubt_address address;
    ubt_module_path(SOFT_PROVIDER, folder, sizeof folder);
    g_autofree char *absolute = realpath(folder, NULL);
    if (!absolute) {
        complain("exec needs the URMA provider: install UMDK's liburma and its headers "
                 "(umdk-urma-lib and umdk-urma-devel), and build ubtools again");
        return EXIT_TROUBLE;
    }
    if (strpbrk(absolute, ": ")) {
        complain("LD_PRELOAD cannot name %s, which has a space or a colon", absolute);
        return EXIT_TROUBLE;
    }
    if (!choose_address(given, (uint16_t)port, &address, &context->error))
        return fail_with(&context->error);
    const char *before = getenv("LD_PRELOAD");
    g_autofree char *preload =
        g_strdup_printf("%s/preload.so%s%s", absolute, before ? ":" : "", before ? before : "");
    g_autofree char *port_number = g_strdup_printf("%u", (unsigned)port);
    setenv("LD_PRELOAD", preload, true);
    setenv(SOFT_FOLDER_VARIABLE, absolute, true);
    setenv(SOFT_ADDRESS_VARIABLE, address_text(&address).text, true);
    setenv(SOFT_PORT_VARIABLE, port_number, true);
    execvp(context->operands.values[0], context->operands.values);
    int status = errno == ENOENT ? NOT_FOUND : CANNOT_RUN;
    complain("%s: %s", context->operands.values[0], g_strerror(errno));
    return status;
}
