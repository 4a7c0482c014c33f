/* A node's configuration space. Values are worked out when they are read; only writes are stored.
 */
#include "fabric/messages.h"
#include "soft/model.h"

enum {
    LINK_ACTIVE = 0x0a,
    PROBE_WAIT = 0x02,
    DLL_PARAM_INIT = 1,
    DLL_NORMAL = 3,
    FEC_T4 = 2,
    VLS = 0x00ff,
    MOST_WRITES = 1 << 20, /* a node */
    CFG0_CAPS = 1 << 3 | 1 << UBT_SLICE_OF_error_info,
    RETRY_ERROR = 4,
    DEVICE_UNCORRECTABLE =
        UBT_DEVICE_RECORD + AT(errors_uncorrectable_status_icrc_error) % UBT_SLICE_BYTES,
    DEVICE_CORRECTABLE =
        UBT_DEVICE_RECORD + AT(errors_correctable_status_icrc_error) % UBT_SLICE_BYTES,
    CFG1_CAPS = 1 << UBT_SLICE_OF_jetty | 1 << UBT_SLICE_OF_int1,
    PORT_CAPS = 1 << UBT_SLICE_OF_link | 1 << UBT_SLICE_OF_log | 1 << UBT_SLICE_OF_qdlws |
                1 << UBT_SLICE_OF_lmsm | 1 << UBT_SLICE_OF_errors,
    RATE_SLICES_FROM = 3,
};

struct written {
    struct table_entry entry;
    uint64_t address;
    uint32_t value;
};

/* `repeat` more dwords have the same value. */
struct constant {
    uint32_t offset, value, repeat;
};

static const struct constant port_constants[] = {
    {AT(link_dl_cap_feature_feature_id), 1},
    {AT(link_dl_cap_ack_data_ack_grain_size), 0xffff},
    {AT(link_dl_cap_ctrl_credit_ctrl_credit_grain_size), 0xffffffff, 7},
    {AT(link_dl_cap_flow_vl_enable), 0x010f0000 | VLS},
    {AT(link_dl_cap_retry_retry_buf_depth), RETRY_BUFFER},
    {AT(link_phy_link_cap3_asymmetric_link_supported), 0x0000000d},
    {AT(link_dl_cfg_ack_data_ack_grain_size), 0x00010120},
    {AT(link_dl_cfg_ctrl_credit_ctrl_credit_grain_size), 0x01010101, 3},
    {AT(link_dl_cfg_data_credit_data_credit_grain_size), 0x04040404, 3},
    {AT(link_dl_cfg_flow_vl_enable), 0x01080000 | VLS},
    {AT(link_dl_cfg_retry_retry_buf_depth), RETRY_BUFFER},
    {AT(link_dl_cfg_feature_feature_id), 1},
    {AT(link_dl_remote_init_credit_remote_credit), INITIAL_CREDIT << 16 | INITIAL_CREDIT, 3},
    {AT(link_dl_retry_cfg_wait_retry_ack_timeout), 0x40},
    {AT(link_phy_link_ctrl2_eq_mode), 0x10},
    {AT(link_phy_link_ctrl5_precode_enable), 0xfff00000},
    {AT(link_phy_link_ctrl6_7_fec_mode_for_rate), 0x22222222},
    {AT(link_phy_link_ctrl6_7_fec_mode_for_rate) + 4, 0x22},
    {AT(link_phy_link_ctrl8_9_bcrc_mode_for_rate), 0x11111111},
    {AT(link_phy_link_ctrl8_9_bcrc_mode_for_rate) + 4, 0x11},
    {AT(qdlws_capability_asymmetric_width_change_supported), 1},
    {AT(errors_correctable_mask_block_align_unlock), 0x00300000},
    {AT(errors_correctable_severity_dl_protocol_error), UBT_USUAL_ERROR_SEVERITY},
};

/* Those that a link has only while it carries packets. */
static const struct constant negotiated_constants[] = {
    {AT(link_dl_status_ack_data_ack_grain_size), 0x0120},
    {AT(link_dl_status_ctrl_credit_ctrl_credit_grain_size), 0x01010101, 3},
    {AT(link_dl_status_data_credit_data_credit_grain_size), 0x04040404, 3},
    {AT(link_dl_status_flow_vl_enable), 0x01080000 | VLS},
    {AT(link_dl_status_retry_retry_buf_depth), RETRY_BUFFER},
};

static const struct constant node_constants[] = {
    {AT(cfg0_cfg0_cap_bitmap_cfg0_cap_bitmap), CFG0_CAPS},
    {AT(cfg0_upi_upi), MANAGER_UPI},
    {AT(cfg0_module_module_id), (uint32_t)UBT_SIMULATED_VENDOR << 16 | 1},
    {AT(cfg0_mtu_cfg_mtu_cfg), 1},
    {UBT_DEVICE_RECORD + AT(errors_correctable_mask_block_align_unlock) % UBT_SLICE_BYTES,
     0x00300000},
    {UBT_DEVICE_RECORD + AT(errors_correctable_severity_dl_protocol_error) % UBT_SLICE_BYTES,
     UBT_USUAL_ERROR_SEVERITY},
    {UBT_CFG1_BASE + AT(cfg1_cfg1_cap_bitmap_cfg1_cap_bitmap), CFG1_CAPS},
    {UBT_CFG1_BASE + AT(jetty_jetty_jfs_jetty_max), 0x00400777},
    {UBT_CFG1_BASE + AT(int1_supported_interrupt_number_supported_interrupt_number), 5},
    {UBT_CFG1_BASE + AT(int1_interrupt_mask_interrupt_mask), 0xffffffff},
};

static uint32_t look_up(const struct constant *constants, size_t count, uint32_t offset)
{
    for (size_t i = 0; i < count; i++)
        if (offset - constants[i].offset <= 4 * constants[i].repeat)
            return constants[i].value;
    return 0;
}

static uint32_t guid_dword(struct ubt_guid guid, uint32_t index)
{
    return (uint32_t)((index < 2 ? guid.low : guid.high) >> 32 * (index % 2));
}

static uint32_t rates_of(const struct soft_port *port)
{
    return (uint32_t)ubt_number(&port->node->plan->ports[port->number].values, UBT_RATES);
}

static uint32_t caps_of(const struct soft_node *node, struct ubt_location at)
{
    if (at.group != UBT_GROUP_PORT)
        return at.group == UBT_GROUP_CFG0 ? CFG0_CAPS : CFG1_CAPS;
    return PORT_CAPS | (rates_of(&node->ports[at.port]) & ~1U) << RATE_SLICES_FROM;
}

/* In dwords; 0 for a slice that the node lacks. */
static uint32_t used_size(const struct soft *soft, const struct soft_node *node,
                          struct ubt_location at)
{
    if (at.group == UBT_GROUP_ROUTES)
        return 0x10 + (soft->highest_cna + 2) * ubt_route_words(node->port_count);
    if ((at.group == UBT_GROUP_PORT && at.port >= node->port_count) || at.number >= 32 ||
        !((caps_of(node, at) | 1) >> at.number & 1))
        return 0;
    return ubt_find_slice(at.group, at.number)->used_dwords;
}

static uint32_t link_status(const struct soft_port *port, bool disabled)
{
    const struct soft_port *far = other_end(port);
    if (port->state == UBT_PORT_DOWN)
        return ubt_reg_put(REG(link_phy_link_status1_current_lmsm_state),
                           disabled ? 0 : PROBE_WAIT);
    return ubt_reg_put(REG(link_phy_link_status1_current_link_speed), port->rate) |
           ubt_reg_put(REG(link_phy_link_status1_current_tx_width), port->tx_width) |
           ubt_reg_put(REG(link_phy_link_status1_current_rx_width), far->tx_width) |
           ubt_reg_put(REG(link_phy_link_status1_current_lmsm_state), LINK_ACTIVE) |
           ubt_reg_put(REG(link_phy_link_status1_current_port_type), port < far);
}

static uint32_t data_link_state(const struct soft_port *port)
{
    uint32_t gave_up = ubt_reg_mask(REG(errors_uncorrectable_status_dl_retry_error));
    if (port->state == UBT_PORT_DOWN)
        return 0;
    return (port->peer ? DLL_NORMAL : DLL_PARAM_INIT) |
           ubt_reg_put(REG(link_dl_state_machine_retry_req_status),
                       (port->uncorrectable | port->correctable) & gave_up ? RETRY_ERROR : 0);
}

static uint32_t port_value(struct soft *soft, const struct soft_port *port, uint32_t offset)
{
    const struct soft_port *peer = port->peer;
    bool trained = port->state != UBT_PORT_DOWN;
    struct soft_reading reading;
    if (offset - AT(port_neighbor_guid_sequence_number) < 16)
        return peer ? guid_dword(peer->node->guid,
                                 (offset - AT(port_neighbor_guid_sequence_number)) / 4)
                    : 0;
    /* The slice of the rate in use shows how equalization went. */
    if (trained && port->rate &&
        offset == (port->rate + RATE_SLICES_FROM) * (uint32_t)UBT_SLICE_BYTES +
                      AT(data_rate_state1_eq_complete) % UBT_SLICE_BYTES)
        return 0x1f | ubt_reg_put(REG(data_rate_state1_current_fec_mode), FEC_T4) |
               ubt_reg_put(REG(data_rate_state1_current_bcrc_mode), 1);
    switch (offset) {
    case AT(port_port_cap_bitmap_port_cap_bitmap):
        return caps_of(port->node, (struct ubt_location){UBT_GROUP_PORT, port->number});
    case AT(port_port_info_port_index):
        return port->number;
    case AT(port_neighbor_port_idx_neighbor_port_idx):
        return peer ? peer->number : 0;
    case AT(link_phy_link_cap1_max_link_speed):
        return port->max_rate |
               ubt_reg_put(REG(link_phy_link_cap1_max_link_width), port->max_width) |
               ubt_reg_mask(REG(link_phy_link_cap1_phy_mode2_supported)) |
               ubt_reg_mask(REG(link_phy_link_cap1_fec_rs_t4_supported)) |
               ubt_reg_mask(REG(link_phy_link_cap1_highest_rate_eq_supported));
    case AT(link_phy_link_cap2_supported_link_speeds):
        return rates_of(port);
    case AT(link_phy_link_ctrl1_target_link_speed):
        return port->max_rate |
               ubt_reg_put(REG(link_phy_link_ctrl1_target_tx_width), port->max_width) |
               ubt_reg_put(REG(link_phy_link_ctrl1_target_rx_width), port->max_width) |
               ubt_reg_put(REG(link_phy_link_ctrl1_phy_mode), 1);
    case AT(link_dl_state_machine_link_status):
        return data_link_state(port);
    case AT(link_port_link_status0_phy_link_state):
        return peer ? 3 : trained;
    case AT(link_phy_link_status1_current_link_speed):
        return link_status(
            port, !trained && ubt_reg_get(read_port_register(soft, port,
                                                             AT(link_phy_link_ctrl2_link_disable)),
                                          REG(link_phy_link_ctrl2_link_disable)));
    case AT(link_phy_link_status2_current_fec_mode):
        return !trained ? 0
                        : ubt_reg_put(REG(link_phy_link_status2_current_fec_mode), FEC_T4) |
                              ubt_reg_put(REG(link_phy_link_status2_current_eq_mode), 1) |
                              ubt_reg_put(REG(link_phy_link_status2_current_bcrc_mode), 1);
    case AT(link_phy_link_status3_link_active_exit_info):
        return port->exit_info;
    case AT(log_flit_error_counter_status_flit_error_counter):
        read_counters(soft, port, &reading);
        return (uint32_t)reading.values[SOFT_FLIT_ERRORS];
    case AT(errors_uncorrectable_status_dl_protocol_error):
        return port->uncorrectable;
    case AT(errors_correctable_status_block_align_unlock):
        return port->correctable;
    default:
        return look_up(port_constants, COUNT_OF(port_constants), offset) |
               (peer ? look_up(negotiated_constants, COUNT_OF(negotiated_constants), offset) : 0);
    }
}

static uint32_t node_value(const struct soft *soft, const struct soft_node *node, uint32_t offset)
{
    if (offset - AT(cfg0_guid_sequence_number) < 16)
        return guid_dword(node->guid, (offset - AT(cfg0_guid_sequence_number)) / 4);
    switch (offset) {
    case AT(cfg0_totals_total_ports):
        return node->port_count | ubt_reg_put(REG(cfg0_totals_total_entities), 1);
    case AT(cfg0_supported_feature_entity_available):
        return ubt_reg_mask(REG(cfg0_supported_feature_entity_available)) |
               ubt_reg_put(REG(cfg0_supported_feature_mtu_supported), 2) |
               ubt_reg_mask(REG(cfg0_supported_feature_route_table_supported)) |
               ubt_reg_mask(REG(cfg0_supported_feature_upi_supported)) |
               ubt_reg_put(REG(cfg0_supported_feature_switch_supported), soft_forwards(node)) |
               ubt_reg_mask(REG(cfg0_supported_feature_cc_supported));
    case AT(cfg0_eid_eid):
    case AT(cfg0_primary_cna_primary_cna):
        return (uint32_t)ubt_number(&node->plan->values, UBT_CNA);
    case AT(cfg0_ubfm_eid_ubfm_eid):
    case AT(cfg0_ubfm_cna_ubfm_cna):
        return (uint32_t)ubt_number(&soft->nodes[0].plan->values, UBT_CNA);
    case DEVICE_UNCORRECTABLE:
        return node->uncorrectable;
    case DEVICE_CORRECTABLE:
        return node->correctable;
    case UBT_CFG1_BASE + AT(cfg1_class_code_base_code):
        return (uint32_t)ubt_number(&node->plan->values, UBT_CLASS);
    case UBT_CFG1_BASE + AT(cfg1_elr_done_elr_done):
        return node->entity_was_reset;
    default:
        return look_up(node_constants, COUNT_OF(node_constants), offset);
    }
}

static uint32_t route_value(struct soft *soft, const struct soft_node *node, uint32_t offset)
{
    uint32_t words = ubt_route_words(node->port_count);
    if (offset == AT(routes_route_table_cap_max_index))
        return soft->highest_cna | ubt_reg_mask(REG(routes_route_table_cap_exact_route_supported));
    if (offset < AT(routes_default_route_port_bitmap))
        return offset == AT(routes_exact_route_enable_exact_route_enable);
    uint32_t index = (offset - AT(routes_default_route_port_bitmap)) / 4;
    if (index < words)
        return 0;
    uint32_t entry[MOST_ROUTE_WORDS];
    planned_routes(soft, node, index / words - 1, 1, entry);
    return entry[index % words];
}

uint32_t read_register(struct soft *soft, struct soft_node *node, uint64_t address)
{
    const struct written *written =
        node->written.head ? table_find(&node->written, &address, sizeof address) : NULL;
    if (written)
        return written->value;
    struct ubt_location at = ubt_locate(address);
    uint32_t size = used_size(soft, node, at);
    if (at.offset / 4 >= size)
        return 0;
    if (!at.offset)
        return ubt_reg_put(REG(cfg0_slice_header_slice_used_size), size);
    if (at.group == UBT_GROUP_ROUTES)
        return route_value(soft, node, at.offset);
    if (at.group == UBT_GROUP_PORT)
        return port_value(soft, &node->ports[at.port],
                          (uint32_t)(address - ubt_port_base(at.port)));
    return node_value(soft, node, (uint32_t)address);
}

static void overlay_writes(const struct soft_node *node, uint64_t address, uint32_t count,
                           uint32_t *dwords)
{
    if (table_count(&node->written) < count) {
        for (struct written *each = table_first(&node->written); each; each = table_next(each))
            if (each->address - address < 4 * (uint64_t)count)
                dwords[(each->address - address) / 4] = each->value;
        return;
    }
    for (uint32_t i = 0; i < count; i++, address += 4) {
        const struct written *written = table_find(&node->written, &address, sizeof address);
        if (written)
            dwords[i] = written->value;
    }
}

/* Whole route entries are worked out together, and all else a dword at a time. */
void read_span(struct soft *soft, struct soft_node *node, uint64_t address, uint32_t count,
               uint32_t *dwords)
{
    uint32_t words = ubt_route_words(node->port_count);
    uint64_t first_entry = ubt_route_address(words, 0);
    while (count) {
        uint32_t done = 1;
        if (address >= first_entry && (address - first_entry) / 4 % words == 0 && count >= words) {
            done = count - count % words;
            planned_routes(soft, node, (uint32_t)((address - first_entry) / 4 / words),
                           count / words, dwords);
            overlay_writes(node, address, done, dwords);
        } else {
            *dwords = read_register(soft, node, address);
        }
        address += 4 * (uint64_t)done;
        dwords += done;
        count -= done;
    }
}

uint32_t read_port_register(struct soft *soft, const struct soft_port *port, uint32_t offset)
{
    return read_register(soft, port->node, ubt_port_base(port->number) + offset);
}

void forget_writes(struct soft_node *node, uint64_t from, uint64_t to)
{
    for (struct written *next, *each = table_first(&node->written); each; each = next) {
        next = table_next(each);
        if (each->address >= from && each->address < to) {
            table_remove(&node->written, each);
            free(each);
        }
    }
}

static void reset_port(struct soft *soft, struct soft_port *port)
{
    forget_writes(port->node, ubt_port_base(port->number), ubt_port_base(port->number + 1U));
    train(soft, port, true);
    clear_counter(soft, port, SOFT_FLIT_ERRORS);
    port->counts_flit_errors = false;
    port->exit_info = 0;
}

/* The built-in fabric manager sets the node up again at once. */
static void reset_device(struct soft *soft, struct soft_node *node)
{
    forget_writes(node, 0, UBT_CONFIG_END);
    node->correctable = node->uncorrectable = 0;
    node->cna = (uint16_t)ubt_number(&node->plan->values, UBT_CNA);
    for (struct soft_port *port = node->ports; port < END_OF(node->ports, node->port_count);
         port++) {
        reset_port(soft, port);
        for (enum soft_counter id = 0; id < SOFT_COUNTER_COUNT; id++)
            clear_counter(soft, port, id);
        port->correctable = port->uncorrectable = 0;
    }
}

static void act_on_port(struct soft *soft, struct soft_port *port, uint32_t offset, uint32_t ones,
                        uint32_t value)
{
    switch (offset) {
    case AT(port_port_rst_port_reset):
        if (ones)
            reset_port(soft, port);
        break;
    case AT(link_phy_link_ctrl1_retrain_link):
        if (ones)
            train(soft, port, false);
        if (ones & ubt_reg_mask(REG(link_phy_link_ctrl1_retrain_link)) && port->peer) {
            count(port, SOFT_PHY_REINITS, 1);
            count(port->peer, SOFT_PHY_REINITS, 1);
        }
        break;
    case AT(link_phy_link_ctrl2_link_disable):
        train(soft, port, false);
        break;
    case AT(link_phy_link_status3_link_active_exit_info):
        port->exit_info &= ~ones;
        break;
    case AT(log_flit_error_counter_control_flit_error_counter_enable):
        settle(soft, port);
        port->counts_flit_errors = value & 1;
        break;
    case AT(log_flit_error_counter_status_flit_error_counter):
        settle(soft, port);
        if (port->totals)
            port->totals[SOFT_FLIT_ERRORS].whole &= ~(uint64_t)ones;
        break;
    case AT(errors_uncorrectable_status_dl_protocol_error):
        port->uncorrectable &= ~ones;
        break;
    case AT(errors_correctable_status_block_align_unlock):
        port->correctable &= ~ones;
        break;
    default:
        break;
    }
}

void write_register(struct soft *soft, struct soft_node *node, uint64_t address, uint32_t value,
                    uint32_t mask)
{
    struct ubt_location at = ubt_locate(address);
    if (at.offset / 4 >= used_size(soft, node, at))
        return;
    struct ubt_write_masks masks = ubt_write_masks(address);
    uint32_t ones = value & mask & (masks.clears | masks.triggers);
    mask &= masks.keeps;
    value =
        mask == UINT32_MAX ? value : (read_register(soft, node, address) & ~mask) | (value & mask);
    struct written *written = table_find(&node->written, &address, sizeof address);
    if (mask && !written && table_count(&node->written) < MOST_WRITES)
        written = TABLE_NEW(&node->written, struct written, address, &address);
    if (written)
        written->value = value;

    if (at.group == UBT_GROUP_PORT) {
        act_on_port(soft, &node->ports[at.port], (uint32_t)(address - ubt_port_base(at.port)), ones,
                    value);
    } else if (at.group == UBT_GROUP_ROUTES) {
        restart_load(soft);
    } else if (address == AT(cfg0_primary_cna_primary_cna)) {
        node->cna = (uint16_t)value;
    } else if (address == DEVICE_UNCORRECTABLE) {
        node->uncorrectable &= ~ones;
    } else if (address == DEVICE_CORRECTABLE) {
        node->correctable &= ~ones;
    } else if (address == AT(cfg0_dev_rst_dev_rst) && ones) {
        reset_device(soft, node);
    } else if (address == UBT_CFG1_BASE + AT(cfg1_elr_elr) && ones) {
        forget_writes(node, UBT_CFG1_BASE, ubt_port_base(0));
        node->entity_was_reset = true;
    }
}
