/*
 * Acknowledgements, which a state file keeps. A monitor with that state lists an acknowledged
 * finding and leaves it out of the status, until it expires, ends or gets worse.
 */
#ifndef UBTOOLS_ACKNOWLEDGE_H
#define UBTOOLS_ACKNOWLEDGE_H

#include <ubtools/history.h>

UBT_BEGIN_DECLS

enum { UBT_MAX_REASON = 1000 }; /* bytes */

/* Of one finding. */
struct ubt_acknowledgement {
    char *place; /* the port, node or machine that was named */
    char *title; /* as from ubt_text_finding() */
    char *why, *who;
    int64_t made_ns, until_ns;
};

/* Starts as all zero. The functions below add to it, and it owns its texts. */
struct ubt_acknowledgements {
    struct ubt_acknowledgement *items;
    size_t count;
};

void ubt_acknowledgements_free(struct ubt_acknowledgements *list);

struct ubt_acknowledging {
    const struct ubt_hostlist *places; /* ports, nodes or machines */
    const char *why, *who;
    int64_t until_ns;
    const struct ubt_health *present; /* a verdict of just now, or NULL */
};

/*
 * Acknowledges what the present verdict, or the state's last look, has at these places or at the
 * other ends of their links. It replaces earlier acknowledgements of the same findings, and creates
 * the state if need be. If a place is unknown or has nothing wrong, it fails with UBT_ERR_NOT_FOUND
 * and stores nothing. The time grows with the places times the findings.
 */
int ubt_acknowledge(const char *state, const struct ubt_acknowledging *request,
                    struct ubt_acknowledgements *made, struct ubt_error *error);

/* Those that have not expired or ended: all, or those at `places` unless that is NULL. */
int ubt_list_acknowledgements(struct ubt_history *history, const struct ubt_hostlist *places,
                              struct ubt_acknowledgements *list, struct ubt_error *error);
/* Removes those at these places, and lists them. UBT_ERR_NOT_FOUND if there is none. */
int ubt_withdraw_acknowledgements(struct ubt_history *history, const struct ubt_hostlist *places,
                                  struct ubt_acknowledgements *list, struct ubt_error *error);

UBT_END_DECLS

#endif
