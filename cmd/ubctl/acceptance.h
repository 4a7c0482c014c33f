/* health --acceptance: its options, and its result as text, JSON, CSV and a page. */
#ifndef UBCTL_ACCEPTANCE_H
#define UBCTL_ACCEPTANCE_H

#include <ubtools/acceptance.h>

#include "ubctl/ubctl.h"

struct acceptance_run {
    bool is_wanted;
    const char *output; /* or NULL */
    GPtrArray *test_paths;
    GPtrArray *tests; /* of struct ubt_cluster_test */
    const char *source_name, *plan_name;
    struct ubt_limits limits;
    struct ubt_acceptance *result;
};

/* acceptance.c */
void init_acceptance(struct acceptance_run *run);
void free_acceptance(struct acceptance_run *run);
/*
 * Sets the limit for an acceptance, unless one was given. Reads the cluster tests, and complains of
 * what is wrong with them or the options, before a long watch is wasted.
 */
bool prepare_acceptance(struct context *context, struct acceptance_run *run,
                        struct ubt_monitor_options *options);
/* Sets the result, and returns its health; NULL with context->error. */
struct ubt_health *watch_for_acceptance(struct context *context, struct acceptance_run *run,
                                        struct ubt_monitor *monitor, int64_t window_ns);
/* Writes the file, if one was asked for. Complains if it fails. */
bool save_acceptance(const struct acceptance_run *run);

/* acceptance_items.c */
/* "Provisional, with these reservations" */
const char *verdict_heading(const struct ubt_acceptance *acceptance);
json_object *describe_acceptance(const struct acceptance_run *run);
json_object *describe_accepted_link(const struct ubt_accepted_link *link);
json_object *describe_accepted_node(const struct ubt_accepted_node *item);
json_object *describe_cluster_test(const struct ubt_cluster_test *test);
void output_reservations(struct output *out, const struct ubt_acceptance *acceptance);
void output_test_suspects(struct output *out, const struct acceptance_run *run);
/* What follows the findings on stdout. */
void output_acceptance(struct output *out, const struct acceptance_run *run);

/* acceptance_page.c */
extern const char acceptance_css[], acceptance_js[];
void write_acceptance_page(FILE *file, const struct acceptance_run *run);

/* acceptance_map.c: the topology as SVG, with what is at fault marked. It needs no Graphviz. */
void write_acceptance_map(FILE *file, const struct ubt_acceptance *acceptance);

#endif
