/* Faults that grow over time, by the real clock. */
#include "base/array.h"
#include "soft/model.h"

#include <math.h>

/* Counters run at one rate within a step. */
enum { RAMP_STEPS = 1000 };

static double present_value(const struct soft *soft, const struct ramp *ramp)
{
    const struct cable *cable = ramp->cable;
    switch (ramp->quantity) {
    case RAMP_BER:
        return fmax(cable->faults.ber, cable->usual_ber);
    case RAMP_LOSS:
        return cable->faults.loss;
    case RAMP_DELAY:
        return (double)cable->faults.delay_ns;
    default:
        return weakest_light(soft, cable->ends[ramp->end], ramp->quantity == RAMP_TX_POWER);
    }
}

static double value_in(const struct faults *faults, const struct ramp *ramp)
{
    switch (ramp->quantity) {
    case RAMP_BER:
        return fmax(faults->ber, ramp->cable->usual_ber);
    case RAMP_LOSS:
        return faults->loss;
    case RAMP_DELAY:
        return (double)faults->delay_ns;
    case RAMP_RX_POWER:
        return faults->ends[ramp->end].rx_power_dbm;
    default:
        return faults->ends[ramp->end].tx_power_dbm;
    }
}

/* An error rate grows by equal factors, and the others by equal amounts. */
static void set_value(const struct ramp *ramp, double share)
{
    struct faults *faults = &ramp->cable->faults;
    struct end_faults *end = &faults->ends[ramp->end];
    double value = ramp->from * (1 - share) + ramp->to * share;
    switch (ramp->quantity) {
    case RAMP_BER:
        faults->ber = ramp->from * pow(ramp->to / ramp->from, share);
        break;
    case RAMP_LOSS:
        faults->loss = value;
        break;
    case RAMP_DELAY:
        faults->delay_ns = llround(value);
        break;
    case RAMP_RX_POWER:
        end->sets_rx_power = true;
        end->rx_power_dbm = (float)value;
        break;
    default:
        end->sets_tx_power = true;
        end->tx_power_dbm = (float)value;
    }
}

void end_ramps(struct soft *soft, const struct cable *cable, enum ramp_quantity quantity,
               size_t end)
{
    bool is_of_one_end = quantity == RAMP_RX_POWER || quantity == RAMP_TX_POWER;
    size_t kept = 0;
    for (size_t i = 0; i < soft->ramp_count; i++) {
        const struct ramp *ramp = &soft->ramps[i];
        bool is_meant = quantity == RAMP_ANY ||
                        (ramp->quantity == quantity && (!is_of_one_end || ramp->end == end));
        if (ramp->cable != cable || !is_meant)
            soft->ramps[kept++] = *ramp;
    }
    soft->ramp_count = kept;
}

int begin_ramp(struct soft *soft, const struct soft_port *port, enum ramp_quantity quantity,
               const struct faults *goal, int64_t length_ns, struct ubt_error *error)
{
    struct ramp *ramp = PUSH(soft->ramps, soft->ramp_count);
    if (!ramp)
        return ubt_fail_memory(error);
    *ramp = (struct ramp){.cable = port->cable,
                          .quantity = quantity,
                          .end = end_of(port),
                          .start_ns = soft->now,
                          .length_ns = length_ns};
    ramp->from = present_value(soft, ramp);
    ramp->to = value_in(goal, ramp);
    return 0;
}

static int64_t time_of_next_step(const struct ramp *ramp)
{
    double share = (double)(ramp->steps_taken + 1) / RAMP_STEPS;
    return ramp->start_ns + llround(share * (double)ramp->length_ns);
}

/* Of the cable's ramps from `first` on, the one whose next step is the earliest by `now`. */
static struct ramp *next_due(struct soft *soft, struct ramp *first, int64_t now)
{
    struct ramp *due = NULL;
    for (struct ramp *ramp = first; ramp < soft->ramps + soft->ramp_count; ramp++) {
        if (ramp->cable != first->cable || ramp->steps_taken == RAMP_STEPS)
            continue;
        if (time_of_next_step(ramp) <= (due ? time_of_next_step(due) : now))
            due = ramp;
    }
    return due;
}

static void take_step(struct soft *soft, struct ramp *ramp)
{
    soft->now = time_of_next_step(ramp);
    for (size_t i = 0; i < 2; i++)
        settle(soft, ramp->cable->ends[i]);
    ramp->steps_taken++;
    set_value(ramp, (double)ramp->steps_taken / RAMP_STEPS);
    train(soft, ramp->cable->ends[0], false);
    flag_link_faults(soft, ramp->cable);
}

void advance_ramps(struct soft *soft)
{
    int64_t now = soft->now;
    size_t kept = 0;
    for (size_t i = 0; i < soft->ramp_count; i++) {
        struct ramp *ramp = &soft->ramps[i];
        while (ramp->steps_taken < RAMP_STEPS && time_of_next_step(ramp) <= now)
            take_step(soft, next_due(soft, ramp, now));
        if (ramp->steps_taken < RAMP_STEPS)
            soft->ramps[kept++] = *ramp;
    }
    soft->ramp_count = kept;
    soft->now = now;
}
