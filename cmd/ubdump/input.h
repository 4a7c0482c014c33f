/* Where frames come from: a file, an interface, or a link of soft-ub. */
#ifndef UBDUMP_INPUT_H
#define UBDUMP_INPUT_H

#include <ubtools/capture.h>
#include <ubtools/source.h>

#include "ubdump/settings.h"

struct input {
    struct ubt_capture *capture;
    struct ubt_source *soft;
    bool ends_when_idle;
    uint64_t count, dropped; /* from soft-ub */
};

int input_open(struct input *input, const struct settings *settings, struct ubt_error *error);
void input_close(struct input *input);
enum ubt_capture_result input_next(struct input *input, struct ubt_record *record,
                                   struct ubt_error *error);
int input_link_type(const struct input *input);
/* Negative unless it is a regular file. */
double input_progress(const struct input *input);
uint64_t input_count(const struct input *input);
uint64_t input_dropped(const struct input *input);

#endif
