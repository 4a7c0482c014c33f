/* A frame as ubdump has it, and the list of fields. */
#ifndef UBDUMP_FIELDS_H
#define UBDUMP_FIELDS_H

#include <ubtools/filter.h>
#include <ubtools/names.h>
#include <ubtools/pipeline.h>

/* Who is at one end of a packet or a flow, by a rank table. */
struct rank_end {
    bool known;
    struct ubt_rank_entry rank;
};

struct rank_pair {
    struct rank_end source, destination;
};

/* With --names, a frame's `extra` holds its ends. */
static inline const struct rank_pair *ends_of_frame(const struct ubt_pipeline_frame *frame)
{
    static const struct rank_pair unknown;
    return frame->extra ? frame->extra : &unknown;
}

static inline struct ubt_frame_view view_of(const struct ubt_pipeline_frame *frame)
{
    return (struct ubt_frame_view){.packet = &frame->packet,
                                   .record = &frame->record,
                                   .direction = frame->unwrapped.direction,
                                   .first_ns = frame->first_ns};
}

void list_fields(bool json);

#endif
