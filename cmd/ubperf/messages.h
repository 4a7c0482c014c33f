/*
 * What follows the greeting, each message a line of JSON:
 *
 *   client  {"test": {...}, "queues": [...], "tests_left": N}
 *   server  {"queues": [...]}, or now or later {"refused": TEXT}
 *   client  {"go": true}
 *   both    {} twice a second; {"stop": true}; {"failure": TEXT}; at the end {"posted": [...]}
 *   server  {"tally": {...}, "shared": BOOL}, after which the client may ask for another test
 */
#ifndef UBPERF_MESSAGES_H
#define UBPERF_MESSAGES_H

#include "base/json.h"
#include "ubperf/test.h"

/* The server's has no test. */
json_object *write_hello(const struct test *test, const struct ubt_queue_descriptor *descriptors,
                         size_t count);
int read_test(json_object *hello, struct test *test, struct ubt_error *error);
int read_descriptors(json_object *hello, struct ubt_queue_descriptor *descriptors, size_t count,
                     struct ubt_error *error);

json_object *write_posted(const uint64_t *posted, size_t count);
bool read_posted(json_object *message, uint64_t *posted, size_t count);
json_object *write_tally(const struct tally *tally);
bool read_tally(json_object *message, struct tally *tally);
/* With one member: a text, or true if that is NULL. */
json_object *write_word(const char *key, const char *text);

#endif
