#include "ubperf/pattern.h"

const struct ubt_value_name *pattern_names(void)
{
    static const struct ubt_value_name names[] = {{PATTERN_PAIRS, "pairs"},
                                                  {PATTERN_RING, "ring"},
                                                  {PATTERN_INCAST, "incast"},
                                                  {PATTERN_ALL_TO_ALL, "all-to-all"},
                                                  {PATTERN_ALL_REDUCE, "all-reduce"},
                                                  {PATTERN_ALL_GATHER, "all-gather"},
                                                  {PATTERN_REDUCE_SCATTER, "reduce-scatter"},
                                                  {0}};
    return names;
}

const char *find_pattern_flaw(const struct settings *settings)
{
    if (settings->quick && settings->pattern != PATTERN_PAIRS)
        return "--quick is for --pattern pairs";
    if (settings->expect && !settings->pattern)
        return "--expect needs --pattern";
    return NULL;
}

int run_pattern(struct settings *settings)
{
    enum ubt_datapath datapath = ubt_datapath_of(source_name(&settings->ends.source));
    if (datapath != UBT_DATAPATH_URMA && datapath != UBT_DATAPATH_UDP)
        return cli_misuse("ubperf", "--pattern is for -S hw and -S uboe, under mpirun or srun");
    switch (settings->pattern) {
    case PATTERN_PAIRS:
    case PATTERN_RING:
    case PATTERN_INCAST:
        break;

    case PATTERN_ALL_TO_ALL:
    case PATTERN_ALL_REDUCE:
    case PATTERN_ALL_GATHER:
    case PATTERN_REDUCE_SCATTER:
        break;
    }
    complain("this build cannot run --pattern %s", ubt_name_of(pattern_names(), settings->pattern));
    return EXIT_TROUBLE;
}
