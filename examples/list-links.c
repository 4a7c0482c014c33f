/*
 * Prints the links of a fabric, with their speeds.
 *
 *     cc list-links.c $(pkg-config --cflags --libs libubtools) -o list-links
 *     ./list-links soft:mesh:2x2
 */
#include <ubtools/source.h>

int main(int argc, char **argv)
{
    struct ubt_error error;
    struct ubt_source *source =
        ubt_source_open(argc > 1 ? argv[1] : "hw", &(struct ubt_source_options){0}, &error);
    struct ubt_fabric *fabric = source ? ubt_scan(source, &error) : NULL;
    bool known = fabric && ubt_survey(source, fabric, NULL, UBT_PORT_DETAILS, &error) == 0;
    for (const struct ubt_port *port = NULL; known && (port = ubt_next_port(fabric, port));)
        if (ubt_heads_link(port))
            printf("%s:%u %s:%u %g Gb/s\n", port->node->name, port->number, port->peer->name,
                   port->peer_port, ubt_line_rate(port, true) / 1e9);
    if (!known)
        fprintf(stderr, "list-links: %s\n", error.message);
    ubt_fabric_free(fabric);
    ubt_source_close(source);
    return known ? 0 : 2;
}
