/*
 * A fault is a finding as JSON that outlasts its fabric: its places by name, and how bad it is. The
 * state keeps those of the last look, and an acknowledgement keeps the one that it is for.
 */
#ifndef UBTOOLS_HEALTH_FAULTS_H
#define UBTOOLS_HEALTH_FAULTS_H

#include "base/json.h"
#include "health/judge.h"

struct acknowledgement {
    int64_t id; /* in the state */
    char *place, *why, *who;
    int64_t made_ns, until_ns;
    json_object *fault;
};

/* Those that have not expired. */
struct acknowledgements {
    struct acknowledgement *items;
    size_t count;
};

/* The faults of a look, and what it could see. */
struct faults {
    json_object *list; /* from describe_faults() */
    bool has_expected, is_for_job;
    unsigned sight; /* from sight_of() */
    uint64_t skipped;
};

/* health.c */
const struct faults *faults_of(const struct ubt_health *health);

/* acknowledgements.c: the first two are for use within a transaction. */
struct database;
/* Replaces what `all` had. */
void read_acknowledgements(struct database *database, struct acknowledgements *all);
/* Removes those that have expired or whose faults have ended, and keeps the look's faults. */
void settle_acknowledgements(struct database *database, const struct acknowledgements *all,
                             const struct ubt_health *health);
void clear_acknowledgements(struct acknowledgements *all);

/* acknowledged.c */
void honour_acknowledgements(struct judge *judge, const json_object *faults);

/* faults.c */
/*
 * An array with a fault for each finding, in their order, or null for one that is only for
 * information. Then come the gaps that make the status unknown. NULL if memory ran out.
 */
json_object *describe_faults(const struct judge *judge);
/* Whether it is at this port, node or machine, or at the other end of one of its links. */
bool is_fault_at(const json_object *fault, const char *name);
/* The fault that a node or machine is away, for a gap from describe_faults() that is about it. */
json_object *describe_absence(const json_object *gap, const char *name);
/* Whether a gap's sentence, or a node's name, is about this node or machine and no other. */
bool is_about(const char *text, const char *name);

/* Whether a node that is away can be the reason for it. */
static inline bool may_be_absence(const struct ubt_gap *gap)
{
    return gap->kind != UBT_GAP_UNSUPPORTED && gap->kind != UBT_GAP_PERMISSION;
}

/* fault_changes.c */
/* The same check at a common place, and not a new outage. */
bool is_same_fault(const json_object *then, const json_object *now);
/* For the same fault: how it is worse, or NULL. */
const char *how_worse(const json_object *then, const json_object *now);
/* Whether the look could have found the fault, and did not. */
bool has_fault_ended(const json_object *fault, const struct ubt_health *health);

static inline json_object *member_of(const json_object *object, const char *key)
{
    return json_object_object_get(object, key);
}

/* The names in a set, which is an object with a member for each. It may be NULL. */
#define EACH_NAME(entry, set)                                                                      \
    for (const struct lh_entry *(entry) = json_object_is_type(set, json_type_object)               \
                                              ? json_object_get_object(set)->head                  \
                                              : NULL;                                              \
         (entry); (entry) = (entry)->next)

static inline bool has_name(const json_object *set, const char *name)
{
    return json_object_object_get_ex(set, name, NULL);
}

#endif
