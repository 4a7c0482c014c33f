#include "ubtop/model.h"

#include <ubtools/hostlist.h>

#include "base/util.h"

enum { GAP = 0x7fc0 };

/* Rates are the upper halves of floats, which is enough for a chart. */
struct history {
    uint32_t ports;
    uint64_t ticks;
    uint16_t rates[]; /* by tick, port and direction */
};

const struct ubt_value_name *order_names(void)
{
    static const struct ubt_value_name names[] = {
        {BY_HEALTH, "health"}, {BY_NAME, "name"},     {BY_TX, "tx"},       {BY_RX, "rx"},
        {BY_BER, "ber"},       {BY_ERRORS, "errors"}, {BY_DROPS, "drops"}, {0}};
    return names;
}

GHashTable *new_name_table(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

void begin_model(struct model *model, bool with_history)
{
    model->shown = g_ptr_array_new();
    model->open_findings = new_name_table();
    model->histories = with_history ? new_name_table() : NULL;
}

void end_model(struct model *model)
{
    release_frame(model->frame);
    release_frame(model->failure);
    g_ptr_array_unref(model->shown);
    g_queue_clear_full(&model->events, g_free);
    g_hash_table_unref(model->open_findings);
    g_clear_pointer(&model->histories, g_hash_table_unref);
}

static uint16_t *rates_at(struct history *history, uint64_t tick)
{
    return history->rates + tick % HISTORY * history->ports * 2;
}

static struct history *history_for(struct model *model, const struct ubt_node *node)
{
    struct history *history = g_hash_table_lookup(model->histories, node->name);
    if (!history || history->ports != node->port_count) {
        history = g_malloc(sizeof *history + sizeof(uint16_t) * 2 * HISTORY * node->port_count);
        *history = (struct history){node->port_count, 0};
        g_hash_table_insert(model->histories, g_strdup(node->name), history);
    }
    for (uint64_t tick = MAX(history->ticks, model->ticks - MIN(model->ticks, HISTORY));
         tick < model->ticks; tick++)
        for (size_t i = 0; i < 2 * (size_t)history->ports; i++)
            rates_at(history, tick)[i] = GAP;
    history->ticks = model->ticks;
    return history;
}

static void remember(struct model *model, const struct frame *frame)
{
    struct history *history = NULL;
    for (const struct row *row = frame->rows; row < frame->rows + frame->row_count; row++) {
        if (!history || row->port->node != row[-1].port->node)
            history = history_for(model, row->port->node);
        uint32_t bits[2];
        memcpy(bits, (float[]){row->rx, row->tx}, sizeof bits);
        for (size_t i = 0; i < 2; i++)
            rates_at(history, model->ticks - 1)[2 * row->port->number + i] =
                (uint16_t)(bits[i] >> 16);
    }
}

float past_rate(const struct model *model, const struct ubt_port *port, bool sending, unsigned ago)
{
    struct history *history = g_hash_table_lookup(model->histories, port->node->name);
    uint64_t tick = model->ticks - 1 - ago;
    float rate;
    if (!history || ago >= HISTORY || tick >= history->ticks || port->number >= history->ports)
        return NAN;
    memcpy(&rate, &(uint32_t){(uint32_t)rates_at(history, tick)[2 * port->number + sending] << 16},
           sizeof rate);
    return rate;
}

float share_of(const struct row *row)
{
    return fmaxf(row->tx_share, row->rx_share);
}

int gravity_of(enum ubt_status status)
{
    static const int gravities[] = {
        [UBT_STATUS_UNKNOWN] = 1, [UBT_STATUS_WARNING] = 2, [UBT_STATUS_CRITICAL] = 3};
    return gravities[status];
}

struct ranked {
    float key;
    struct row *row;
};

/* Whole percents, so that rows do not change places for nothing. */
static float key_of(const struct row *row, enum order order)
{
    const float keys[ORDERS] = {10000 * (float)gravity_of(row->status) +
                                    fmaxf(roundf(100 * share_of(row)), -1),
                                0,
                                row->tx,
                                row->rx,
                                row->ber,
                                row->errors,
                                row->drops};
    return isnan(keys[order]) ? -1 : keys[order];
}

static int by_rank(const void *first, const void *second)
{
    const struct ranked *a = first, *b = second;
    return a->key != b->key ? COMPARE(b->key, a->key) : COMPARE(a->row, b->row);
}

/* The names of a search that is a host list, in lower case. NULL if it is plain text. */
static GHashTable *listed_names(const char *search)
{
    struct ubt_hostlist list = {0};
    GHashTable *names = NULL;
    if (strpbrk(search, "[,") && ubt_expand_hostlist(search, &list, NULL) == 0)
        names = new_name_table();
    for (size_t i = 0; names && i < list.count; i++)
        g_hash_table_insert(names, g_ascii_strdown(list.names[i], -1), NULL);
    ubt_hostlist_free(&list);
    return names;
}

static bool is_listed(GHashTable *names, const char *name, const struct ubt_port *port)
{
    g_autofree char *with_port = g_strconcat(name, ":", port_label(port).text, NULL);
    g_autofree char *lower = g_ascii_strdown(with_port, -1);
    if (g_hash_table_contains(names, lower))
        return true;
    lower[strlen(name)] = '\0';
    return g_hash_table_contains(names, lower);
}

static bool matches(const char *search, GHashTable *names, const struct ubt_port *port)
{
    char machine[UBT_MAX_NAME];
    if (!*search || strcasestr(port_text(port).text, search))
        return true;
    if (!ubt_machine_name(port->node, machine))
        return names && is_listed(names, port->node->name, port);
    if (!names)
        return strcasecmp(machine, search) == 0;
    return is_listed(names, port->node->name, port) || is_listed(names, machine, port);
}

void arrange(struct model *model)
{
    const struct frame *frame = model->frame;
    g_autoptr(GHashTable) names = listed_names(model->search->str);
    g_autofree struct ranked *ranked = g_new(struct ranked, frame ? frame->row_count + 1 : 1);
    size_t count = 0;
    for (size_t i = 0; frame && i < frame->row_count; i++)
        if (matches(model->search->str, names, frame->rows[i].port))
            ranked[count++] =
                (struct ranked){key_of(&frame->rows[i], model->order), &frame->rows[i]};
    qsort(ranked, count, sizeof *ranked, by_rank);
    g_ptr_array_set_size(model->shown, (int)count);
    for (size_t i = 0; i < count; i++)
        model->shown->pdata[model->reversed ? count - 1 - i : i] = ranked[i].row;
}

void absorb(struct model *model, struct frame *frame)
{
    model->ticks++;
    model->new_events = 0;
    note_events(model, frame);
    g_clear_pointer(&model->failure, release_frame);
    if (!frame->fabric) {
        model->failure = frame;
        return;
    }
    if (model->histories)
        remember(model, frame);
    release_frame(model->frame);
    model->frame = frame;
    arrange(model);
}
