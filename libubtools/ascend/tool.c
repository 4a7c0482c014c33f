#include "ascend/tool.h"

#include <ubtools/parse.h>

#include "base/array.h"
#include "base/util.h"

#define DRIVER_TOOL "/usr/local/Ascend/driver/tools/hccn_tool"
#define USUAL_TIMEOUT_NS (5 * NS_PER_S)

enum {
    RUNS_FOR_EACH_NPU = 4,
    LEAST_AT_ONCE = 8,
    MOST_AT_ONCE = 32,
    TIMEOUTS_FOR_A_ROUND = 12, /* so that a tool which is slow and never hangs ends too */
};

static const struct query_row {
    const char *option;
    bool (*read)(char *text, const struct subject *subject);
    const char *content;
    bool is_optional; /* some boards do not have it, and the tool then only says that it failed */
} queries[HCCN_QUERIES] = {
    [HCCN_DEV_INFO] = {"-dev_info", read_dev_info, "ports"},
    [HCCN_VERSION] = {"-version", read_npu_version, "firmware version", .is_optional = true},
    [HCCN_PORT_INFO] = {"-port_info", read_port_info, "link settings"},
    [HCCN_SPEED] = {"-speed", read_speed, "width and rate"},
    [HCCN_FEC] = {"-fec", read_fec, "FEC mode"},
    [HCCN_STAT] = {"-stat", read_stat, "counters"},
    [HCCN_BIT_ERR] = {"-bit_err", read_bit_err, "FEC errors"},
    [HCCN_PORT_INFO_ERRORS] = {"-port_info", read_port_info_errors, "FEC errors"},
    [HCCN_LINK_STAT] = {"-link_stat", read_link_stat, "link history"},
    [HCCN_CREDIT] = {"-credit", read_credit, "credit", .is_optional = true},
    [HCCN_SERDES] = {"-serdes", read_serdes, "SerDes lanes", .is_optional = true},
    [HCCN_MODULE_LIST] = {"-optical", read_module_list, "optical modules", .is_optional = true},
    [HCCN_MODULE] = {"-optical", read_module, "optical modules", .is_optional = true},
    /* It is asked only of a port that says that it is optical, and whose module is not known. */
    [HCCN_PORT_OPTICS] = {"-optical", read_port_optics, "optics"},
};

/* What is kept of a question's run, for the gaps. */
struct attempt {
    struct question *question;
    size_t turn; /* its place among its NPU's questions */
    struct ubt_error reason;
    bool is_reported;
};

int open_hccn_tool(struct hccn_tool *tool, bool is_this_host, struct ubt_error *error)
{
    const char *path = secure_getenv("UBTOOLS_HCCN_TOOL");
    const char *timeout = secure_getenv("UBTOOLS_HCCN_TIMEOUT");
    if (!path || !*path)
        path = is_this_host ? DRIVER_TOOL : NULL;
    tool->program.path = path;
    tool->program.timeout_ns = USUAL_TIMEOUT_NS;
    if (timeout && *timeout &&
        (!ubt_parse_duration(timeout, &tool->program.timeout_ns) || !tool->program.timeout_ns))
        return ubt_fail(error, UBT_ERR_INVALID,
                        "UBTOOLS_HCCN_TIMEOUT is '%s', and should be a time such as 10s", timeout);
    tool->program.batch_timeout_ns = TIMEOUTS_FOR_A_ROUND * tool->program.timeout_ns;
    return 0;
}

void add_question(struct round *round, struct question question)
{
    struct question *added = PUSH(round->questions, round->count);
    if (!added) {
        round->out_of_memory = true;
        return;
    }
    *added = question;
    added->subject.fabric = round->fabric;
    added->subject.node = question.npu->node;
    added->subject.modules = &question.npu->modules;
    added->result = HCCN_NOT_ASKED;
}

void free_round(struct round *round)
{
    free(round->questions);
    round->questions = NULL;
    round->count = 0;
}

static void write_arguments(const struct question *question, struct run *run)
{
    const struct ubt_port *port = question->subject.port;
    struct ubt_text text = UBT_TEXT(run->arguments);
    ubt_text_printf(&text, "-g %s -i %u", queries[question->query].option,
                    question->npu->logical_id);
    if (port)
        ubt_text_printf(&text, " -u %d -p %d", port->number / UBT_DIE_PORTS,
                        port->number % UBT_DIE_PORTS);
    if (question->query == HCCN_MODULE)
        ubt_text_printf(&text, " -optical_id %u", question->subject.module_id);
    run->group = question->npu->device;
}

void copy_first_line(const char *output, char *line, size_t size)
{
    const char *start = output ? output + strspn(output, " \t\r\n") : "";
    while (*start == '+' || *start == '|') {
        start += strcspn(start, "\n");
        start += strspn(start, " \t\r\n");
    }
    snprintf(line, size, "%.*s", (int)MIN(strcspn(start, "\r\n"), size), start);
    for (char *each = line; *each; each++)
        if (*each < ' ' || *each > '~')
            *each = '?';
}

static bool says_any(const char *line, const char *const *phrases)
{
    for (; *phrases; phrases++)
        if (strcasestr(line, *phrases))
            return true;
    return false;
}

/*
 * The exit status is the low byte of the tool's own code, which is 0 for some failures of the
 * driver. So the words count for more, and printing nothing is a failure.
 */
enum hccn_result explain_failure(const struct program *program, const struct run *run,
                                 const char *first_line, struct ubt_error *reason)
{
    static const char *const forbidden[] = {"permission", "not permitted", "only root", NULL};
    static const char *const lacking[] = {"valid cmd",      "not support",     "unsupported",
                                          "unknown option", "unknown command", NULL};
    if (run->outcome != RUN_EXITED)
        explain_run(program, run, reason);
    switch (run->outcome) {
    case RUN_SKIPPED:
        return HCCN_NOT_ASKED;
    case RUN_NOT_STARTED:
        return HCCN_NO_TOOL;
    case RUN_TIMED_OUT:
        return HCCN_HUNG;
    case RUN_SIGNALLED:
    case RUN_SAID_TOO_MUCH:
        return HCCN_NOT_UNDERSTOOD;
    case RUN_EXITED:
        break;
    }
    if (says_any(first_line, forbidden)) {
        ubt_fail(reason, UBT_ERR_PERMISSION,
                 "says \"%s\"; run as root, or in the driver's running group", first_line);
        return HCCN_FORBIDDEN;
    }
    if (says_any(first_line, lacking)) {
        ubt_fail(reason, UBT_ERR_UNSUPPORTED, "says \"%s\"", first_line);
        return HCCN_LACKS_QUERY;
    }
    if (*first_line && (run->code || strcasestr(first_line, "execute failed")))
        ubt_fail(reason, UBT_ERR_IO, "says \"%s\", with status %d", first_line, run->code);
    else if (run->code || !run->output || !*run->output)
        ubt_fail(reason, UBT_ERR_IO, "ended with status %d and no answer", run->code);
    else {
        ubt_fail(reason, UBT_ERR_INVALID, "printed what ubtools does not understand");
        return HCCN_NOT_UNDERSTOOD;
    }
    return HCCN_FAILED;
}

/* A tool that fails part of the way has still printed what it had, so that is read too. */
static void read_answer(struct round *round, struct attempt *attempt, struct run *run)
{
    struct question *question = attempt->question;
    struct ubt_port *port = question->subject.port;
    char first_line[QUOTED_BYTES];
    copy_first_line(run->output, first_line, sizeof first_line);
    question->result = explain_failure(&round->tool->program, run, first_line, &attempt->reason);
    if (run->outcome != RUN_EXITED || !run->output)
        return;
    if (!queries[question->query].read(run->output, &question->subject) || run->code)
        return;
    question->result = HCCN_ANSWERED;
    round->tool->answered[question->query] = true;
    if (question->query == HCCN_STAT) {
        port->latest.time_ns = run->ended_ns;
        ubt_set_count(&port->latest.values, UBT_READ_NS,
                      (uint64_t)MAX(run->ended_ns - run->began_ns, 0));
    }
}

static bool is_unsupported(const struct round *round, const struct question *question)
{
    const struct ubt_port *port = question->subject.port;
    if (round->tool->answered[question->query] || question->query == HCCN_DEV_INFO)
        return false;
    /* Nothing else tells a port that has lost its link from one that is unused. */
    if (question->query == HCCN_PORT_INFO && port->state != UBT_PORT_UP)
        return false;
    /* No link is judged by it. */
    if (question->query == HCCN_VERSION && question->result == HCCN_NOT_UNDERSTOOD)
        return true;
    return question->result == HCCN_LACKS_QUERY ||
           (question->result == HCCN_FAILED && queries[question->query].is_optional);
}

static bool is_gap(const struct question *question)
{
    if (question->is_guess)
        return question->result >= HCCN_NOT_ASKED;
    return question->result != HCCN_ANSWERED;
}

static enum ubt_gap_kind gap_kind_of(const struct round *round, const struct attempt *attempt)
{
    if (attempt->reason.code == UBT_ERR_PERMISSION)
        return UBT_GAP_PERMISSION;
    return is_unsupported(round, attempt->question) ? UBT_GAP_UNSUPPORTED : UBT_GAP_NO_ANSWER;
}

/* Whether the second belongs in the gap of the first: the same query failed in the same way. */
static bool is_alike(const struct round *round, const struct attempt *first,
                     const struct attempt *second)
{
    return is_gap(second->question) && first->question->query == second->question->query &&
           gap_kind_of(round, first) == gap_kind_of(round, second) &&
           strcmp(first->reason.message, second->reason.message) == 0;
}

static void name_subject(struct ubt_text *text, const struct question *question)
{
    if (question->subject.port)
        ubt_text_port(text, question->subject.port);
    else
        ubt_text_add(text, question->subject.node->name);
}

/* Names each NPU that is affected: by its port, if that is its only one. */
static void report_gap(struct round *round, struct attempt *attempts, size_t first)
{
    char names[300];
    struct ubt_text text = UBT_TEXT(names);
    for (size_t i = first; i < round->count; i++) {
        const struct question *question = attempts[i].question;
        size_t ports = 0;
        for (size_t k = i; !attempts[i].is_reported && k < round->count; k++)
            ports += attempts[k].question->npu == question->npu &&
                     is_alike(round, &attempts[first], &attempts[k]);
        if (!ports || !is_alike(round, &attempts[first], &attempts[i]))
            continue;
        for (size_t k = i; k < round->count; k++)
            if (attempts[k].question->npu == question->npu &&
                is_alike(round, &attempts[first], &attempts[k]))
                attempts[k].is_reported = true;
        ubt_text_add(&text, *names ? ", " : "");
        if (ports > 1 && question->subject.port)
            ubt_text_printf(&text, "%s (%zu ports)", question->subject.node->name, ports);
        else
            name_subject(&text, question);
    }

    const struct attempt *attempt = &attempts[first];
    const struct query_row *query = &queries[attempt->question->query];
    const char *path = round->tool->program.path;
    enum ubt_gap_kind kind = gap_kind_of(round, attempt);
    if (attempt->question->result == HCCN_NO_TOOL)
        ubt_add_gap(round->fabric, kind,
                    "the Ascend NPUs: hccn_tool (%s) %s; UBTOOLS_HCCN_TOOL can name another", path,
                    attempt->reason.message);
    else
        ubt_add_gap(round->fabric, kind, "the %s of %s: hccn_tool %s %s", query->content, names,
                    query->option, attempt->reason.message);
}

static int by_turn(const void *first, const void *second)
{
    const struct attempt *a = first, *b = second;
    if (a->turn != b->turn)
        return COMPARE(a->turn, b->turn);
    return COMPARE(a->question, b->question);
}

/* The NPUs take turns, so that they share the work, and those that hang do so at the same time. */
static unsigned take_turns(const struct round *round, struct attempt *attempts)
{
    unsigned npus = 0;
    for (size_t i = 0; i < round->count; i++) {
        attempts[i].question = &round->questions[i];
        size_t after = i;
        while (after && round->questions[after - 1].npu != round->questions[i].npu)
            after--;
        attempts[i].turn = after ? attempts[after - 1].turn + 1 : 0;
        npus += !after;
    }
    qsort(attempts, round->count, sizeof *attempts, by_turn);
    return npus;
}

/* One query that hangs may be the fault of one port. A second one is the NPU's. */
static void mark_hanging_npus(const struct round *round)
{
    const struct question *questions = round->questions;
    for (size_t i = 0; i < round->count; i++)
        for (size_t k = 0; questions[i].result == HCCN_HUNG && k < round->count; k++)
            if (k != i && questions[k].npu == questions[i].npu &&
                (questions[k].result == HCCN_HUNG || questions[k].result == HCCN_NOT_ASKED))
                questions[i].npu->hangs = true;
}

static int run_round(struct round *round, struct attempt *attempts, struct run *runs,
                     struct ubt_error *error)
{
    struct program program = round->tool->program;
    unsigned npus = take_turns(round, attempts);
    program.at_once = MIN(MAX(npus * RUNS_FOR_EACH_NPU, LEAST_AT_ONCE), MOST_AT_ONCE);
    for (size_t i = 0; i < round->count; i++)
        write_arguments(attempts[i].question, &runs[i]);
    if (run_program(&program, runs, round->count, error) < 0)
        return -1;
    for (size_t i = 0; i < round->count; i++)
        read_answer(round, &attempts[i], &runs[i]);
    mark_hanging_npus(round);
    for (size_t i = 0; i < round->count; i++)
        if (is_gap(attempts[i].question) && !attempts[i].is_reported)
            report_gap(round, attempts, i);
    return 0;
}

int ask_round(struct round *round, struct ubt_error *error)
{
    struct attempt *attempts = calloc(round->count + 1, sizeof *attempts);
    struct run *runs = calloc(round->count + 1, sizeof *runs);
    int status = 0;
    if (!attempts || !runs || round->out_of_memory)
        status = ubt_fail_memory(error);
    else if (round->count)
        status = run_round(round, attempts, runs, error);
    if (runs)
        free_outputs(runs, round->count);
    free(runs);
    free(attempts);
    return status;
}
