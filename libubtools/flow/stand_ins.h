/*
 * A rank without direct links among ranks that have them, such as a rack's spare. Routes would use
 * only its nearest link, so its traffic is steered over all of them. Not installed.
 */
#ifndef UBTOOLS_FLOW_STAND_INS_H
#define UBTOOLS_FLOW_STAND_INS_H

#include "flow/next_links.h"
#include "flow/rank_graph.h"

struct stand_ins {
    const struct ubt_model *model;
    bool *is_stand_in; /* for each node; NULL if there is none */
    struct next_links links;
    struct detours **detours; /* all that flows have been given */
    size_t detour_count;
};

/* False if memory ran out. Free them in either case. */
bool find_stand_ins(struct stand_ins *stand_ins, const struct ubt_model *model,
                    const struct ubt_collective_job *job, const struct rank_graph *graph);
/*
 * Gives a flow from or to a stand-in its paths of up to three links, if it has any. They last as
 * long as `stand_ins`. False if memory ran out.
 */
bool steer_if_stand_in(struct stand_ins *stand_ins, struct ubt_model_flow *flow);
void free_stand_ins(struct stand_ins *stand_ins);

#endif
