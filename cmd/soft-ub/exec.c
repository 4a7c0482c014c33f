/* soft-ub exec: a program with a URMA device of its own. */
#include "base/names.h"
#include "common/ends.h"
#include "datapath/soft_device.h"
#include "soft-ub/soft-ub.h"

#include <unistd.h>

enum { CANNOT_RUN = 126, NOT_FOUND = 127 };

/* Opening an endpoint for a moment shows that the address can be had, or finds one on loopback. */
static bool choose_address(const char *given, uint16_t port, struct ubt_address *address,
                           struct ubt_error *error)
{
    g_autofree char *name = g_strconcat("uboe", given ? ":" : NULL, given, NULL);
    struct ubt_device *device = ubt_device_open(
        &(struct ubt_device_options){
            name, .toward = &(struct ubt_address){{127, 0, 0, 1}, UBT_IPV4}, port},
        error);
    if (device)
        *address = ubt_device_facts(device)->address;
    ubt_device_close(device);
    return device;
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
