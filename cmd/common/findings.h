/* Health findings as JSON and as text. */
#ifndef UBTOOLS_CMD_FINDINGS_H
#define UBTOOLS_CMD_FINDINGS_H

#include <ubtools/health.h>

#include "common/output.h"

void put_texts(json_object *object, const char *key, const struct ubt_texts *texts);
json_object *describe_finding(const struct ubt_finding *finding);
/* "link-down at leaf0:2, spine0:0" */
char *name_finding(const struct ubt_finding *finding);
size_t count_acknowledged(const struct ubt_health *health);
prose_function tell_finding;
/* "Acknowledged until 2026-12-31 19:00:00 CST: the reason", safe for a terminal. Free it. */
char *tell_acknowledgement(const struct ubt_finding *finding);

/* "2026-12-31 19:00:00 CST", in the local zone. Free it. */
char *format_time(int64_t time_ns);
/* The same in a format of g_date_time_format(). */
char *format_local(int64_t time_ns, const char *format);

#endif
