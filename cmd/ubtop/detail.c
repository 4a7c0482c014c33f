/* One port: its link, its optics, its history, its virtual lanes and its far end. */
#include <ubtools/optics.h>

#include "common/findings.h"
#include "ubtop/screen.h"

#include <inttypes.h>

enum { LEFT = 12, CHART_LINES = 3 };

static int draw_end(const struct screen *screen, int y, const char *title, const struct row *row)
{
    const struct ubt_port *port = row->port;
    struct ubt_potential best = ubt_link_potential(port);
    const char *state = ubt_name_of(ubt_port_state_names(), port->state);
    char line[3 * UBT_PORT_TEXT];
    struct ubt_text text = UBT_TEXT(line);
    ubt_text_port(&text, port);
    ubt_text_printf(&text, "  %s  ", state ? state : "");
    ubt_text_speed(&text, ubt_number(&port->values, UBT_TX_WIDTH),
                   ubt_number(&port->values, UBT_LANE_KBPS));
    ubt_text_add(&text, best.width > 0 ? "  (can do " : "");
    ubt_text_speed(&text, best.width, best.lane_kbps);
    ubt_text_add(&text, best.width > 0 ? ")" : "");
    draw(screen, y, 0, 0, DIM, "%s", title);
    draw(screen, y, LEFT, 0, BOLD, "%s", line);
    draw(screen, y + 1, LEFT, 0, PLAIN, "BER %s, after FEC %s   errors/s %s   drops/s %s",
         as_number("%.1e", row->ber).text, as_number("%.2g", ubt_port_ber(port).after_fec).text,
         as_number("%.0f", row->errors).text, as_number("%.0f", row->drops).text);
    return y + 2;
}

/* Time runs to the right. A refresh without a rate stays blank. */
static int draw_chart(const struct screen *screen, int y, const struct row *row, bool sending)
{
    int width = MIN(COLS - LEFT, HISTORY);
    float share = sending ? row->tx_share : row->rx_share;
    float peak = 1;
    for (int ago = 0; ago < width; ago++)
        peak = fmaxf(peak, past_rate(screen->model, row->port, sending, (unsigned)ago));
    draw(screen, y, 0, 0, DIM, sending ? "Sending" : "Receiving");
    draw(screen, y, LEFT, 0, PLAIN, "%s   use %s%s   peak %s",
         as_rate(sending ? row->tx : row->rx).text, as_number("%.0f", 100 * share).text,
         isnan(share) ? "" : "%", as_rate(peak > 1 ? peak : NAN).text);
    for (int ago = 0; ago < width; ago++) {
        float height =
            CHART_LINES * past_rate(screen->model, row->port, sending, (unsigned)ago) / peak;
        for (int line = 0; line < CHART_LINES && height >= (float)line; line++)
            draw(screen, y + CHART_LINES - line, LEFT + width - 1 - ago, 1, BAR, "%s",
                 level_glyph(screen, height - (float)line));
    }
    return y + CHART_LINES + 1;
}

static int draw_finding(const struct screen *screen, int y, const struct ubt_finding *finding)
{
    const char *severity = ubt_name_of(ubt_severity_names(), finding->severity);
    draw(screen, y, 0, 0, ink_of_word(severity), "%s", severity);
    draw(screen, y, LEFT, 0, BOLD, "%s", ubt_name_of(ubt_check_names(), finding->check));
    y = draw_wrapped(screen, y + 1, LEFT, PLAIN, finding->evidence);
    if (finding->acknowledged_why) {
        g_autofree char *note = tell_acknowledgement(finding);
        y = draw_wrapped(screen, y, LEFT, BOLD, note);
    }
    draw(screen, y, 0, 0, DIM, "To do");
    return draw_wrapped(screen, y, LEFT, PLAIN, finding->advice);
}

static enum ink ink_of_value(const struct ubt_module *module, enum ubt_measurement_id id,
                             double value)
{
    struct ubt_range range = ubt_allowed_range(module, id);
    enum ubt_threshold crossed = ubt_crossed_threshold(&range, value);
    if (crossed == UBT_THRESHOLDS)
        return PLAIN;
    return ubt_is_alarm(crossed) ? BAD : WARNING;
}

/* Its name and numbers, and below them its texts. */
static int draw_module(const struct screen *screen, int y, const struct ubt_module *module)
{
    draw(screen, y, 0, 0, DIM, "Module");
    int number_x = draw(screen, y, LEFT, 0, BOLD, "%s", module->name);
    int text_x = LEFT;
    UBT_EACH_MEASUREMENT(row, UBT_OF_MODULE) {
        char number[64];
        struct ubt_text text = UBT_TEXT(number);
        double value = ubt_real(&module->values, row->id);
        const char *string = ubt_string(&module->values, row->id);
        if (row->title && string) {
            text_x = draw(screen, y + 1, text_x, 0, PLAIN, "%s", string) + 2;
        } else if (row->title && !isnan(value)) {
            ubt_text_measurement(&text, row->id, value);
            number_x = draw(screen, y, number_x + 2, 0, ink_of_value(module, row->id, value), "%s",
                            number);
        }
    }
    return y + 2;
}

static bool is_known_of_any_lane(const struct ubt_port *port, enum ubt_measurement_id id)
{
    for (uint32_t i = 0; i < port->lane_count; i++)
        if (ubt_has(&port->lanes[i].values, id))
            return true;
    return false;
}

/* Returns where the next column begins. */
static int draw_lane_column(const struct screen *screen, int y, int x, const struct ubt_port *port,
                            const struct ubt_measurement *row)
{
    int width = (int)strlen(title_with_unit(row));
    draw(screen, y, x, 0, DIM, "%s", title_with_unit(row));
    for (uint32_t i = 0; i < port->lane_count; i++) {
        const struct ubt_lane *lane = &port->lanes[i];
        double value = ubt_real(&lane->values, row->id);
        draw(screen, y + 1 + (int)i, x, -width, ink_of_value(lane->module, row->id, value), "%s",
             as_number(row->decimals ? "%.2f" : "%.0f", value).text);
    }
    return x + width + 2;
}

static int draw_optics(const struct screen *screen, int y, const struct ubt_port *port)
{
    for (uint32_t i = 0; i < port->lane_count; i++)
        if (ubt_is_first_in_module(port, i))
            y = draw_module(screen, y, port->lanes[i].module);
    int x = LEFT;
    UBT_EACH_MEASUREMENT(row, UBT_OF_LANE)
        if (row->title && is_known_of_any_lane(port, row->id))
            x = draw_lane_column(screen, y, x, port, row);
    for (uint32_t i = 0; i < port->lane_count; i++) {
        char flags[128];
        struct ubt_text text = UBT_TEXT(flags);
        ubt_text_loss_flags(&text, (uint32_t)ubt_count(&port->lanes[i].values, UBT_LOSS_FLAGS));
        draw(screen, ++y, 0, 0, DIM, "Lane %u", i);
        draw(screen, y, x, 0, WARNING, "%s", flags);
    }
    return y + 1;
}

static void draw_virtual_lanes(const struct screen *screen, int y)
{
    const struct ubt_virtual_lanes *lanes = &screen->news.lanes;
    bool known = strcmp(screen->news.lanes_of, screen->wishes.watched) == 0;
    draw(screen, y, 0, 0, DIM, "Virt. lanes");
    draw(screen, y++, LEFT, 0, DIM,
         known ? "VL     PACKETS SENT         RECEIVED  CREDIT" : "not known");
    for (unsigned vl = 0; known && vl < UBT_VL_COUNT; vl++)
        if (lanes->tx_packets[vl] || lanes->rx_packets[vl])
            draw(screen, y++, LEFT, 0, PLAIN, "%2u %16" PRIu64 " %16" PRIu64 " %7u", vl,
                 lanes->tx_packets[vl], lanes->rx_packets[vl], lanes->credits[vl]);
}

void draw_detail(struct screen *screen)
{
    const struct frame *frame = screen->model->frame;
    const struct row *row = find_row(frame, screen->wishes.watched);
    screen->chosen = NULL;
    if (!row) {
        draw(screen, BODY_TOP + 1, 0, 0, WARNING, "%s is not there any more.",
             screen->wishes.watched);
        return;
    }
    const struct ubt_port *far = ubt_far_end(row->port);
    for (const struct row *each = frame->rows; far && each < frame->rows + frame->row_count; each++)
        screen->chosen = each->port == far ? each : screen->chosen;
    int y = draw_end(screen, BODY_TOP, "Port", row);
    if (screen->chosen) {
        y = draw_end(screen, y, "Far end", screen->chosen);
    } else {
        draw(screen, y, 0, 0, DIM, "Far end");
        draw(screen, y++, LEFT, 0, PLAIN, "%s%s", far ? far->node->name : "",
             far ? ", not observed" : "not known");
    }
    if (row->port->peer_planned)
        draw(screen, y++, LEFT, 0, DIM, "That far end is planned, not seen.");
    const struct ubt_finding *finding = frame->health->of_port[ubt_port_index(row->port)];
    if (finding)
        y = draw_finding(screen, y + 1, finding);
    if (row->port->lane_count)
        y = draw_optics(screen, y + 1, row->port);
    y = draw_chart(screen, draw_chart(screen, y + 1, row, true), row, false);
    draw_virtual_lanes(screen, y + 1);
}
