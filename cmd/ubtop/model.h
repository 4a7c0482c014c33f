/* What ubtop remembers of the frames so far. */
#ifndef UBTOP_MODEL_H
#define UBTOP_MODEL_H

#include "ubtop/sampler.h"

enum { HISTORY = 120 };
enum order { BY_HEALTH, BY_NAME, BY_TX, BY_RX, BY_BER, BY_ERRORS, BY_DROPS, ORDERS };

const struct ubt_value_name *order_names(void);

struct event {
    int64_t time_ns;
    const char *severity;
    char text[];
};

struct model {
    struct frame *frame;   /* the latest that has a fabric */
    struct frame *failure; /* one that came after it */
    GPtrArray *shown;      /* its rows, chosen and in order */
    enum order order;
    bool reversed;
    GString *search;
    GQueue events; /* newest first */
    size_t new_events;
    GHashTable *open_findings;
    GHashTable *histories; /* by node name; NULL if none are kept */
    uint64_t ticks;
};

/* From texts to blocks, both of which it frees. */
GHashTable *new_name_table(void);
void begin_model(struct model *model, bool with_history);
void end_model(struct model *model);
/* Takes over the frame. */
void absorb(struct model *model, struct frame *frame);
/* Call it when the order or the search has changed. */
void arrange(struct model *model);
/* Bits a second, so many refreshes ago; NAN for a gap. */
float past_rate(const struct model *model, const struct ubt_port *port, bool sending, unsigned ago);
/* The higher utilisation of the two directions; NAN if unknown. */
float share_of(const struct row *row);
int gravity_of(enum ubt_status status);

/* events.c */
void note_events(struct model *model, const struct frame *frame);

#endif
