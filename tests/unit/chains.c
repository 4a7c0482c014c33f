/*
 * Builds every header chain with random field values, and checks that the decoder finds each
 * header where it was put: in packet form, as flits in both modes, and cut at every length.
 */
#include <ubtools/build.h>

#include "support/exercise.h"
#include "support/unit.h"

enum carrier { IPV4, IPV6, CNA24_RTP, CNA24_UTP, CNA24_CTP, CNA16_CTP, BYPASS, CARRIERS };

struct chain {
    uint64_t seed;
    struct ubt_builder builder;
    uint8_t bytes[UBT_MAX_FLIT_BYTES];
    struct ubt_layer expected[64];
    size_t count;
    struct ubt_decode_options options;
    bool has_payload;
    uint32_t payload;
    bool seen[UBT_HEADER_COUNT];
};

static struct chain chain = {.seed = 1};

static uint32_t pick(uint32_t bound)
{
    return random_below(&chain.seed, bound);
}

static void begin(void)
{
    ubt_build_begin(&chain.builder, chain.bytes, sizeof chain.bytes);
    chain.count = 0;
    chain.has_payload = false;
    chain.options = (struct ubt_decode_options){0};
}

static uint8_t *add_plain(enum ubt_header_id header)
{
    uint8_t *bytes = ubt_build_header(&chain.builder, header);
    chain.expected[chain.count++] =
        (struct ubt_layer){(uint32_t)(bytes - chain.bytes), .header = (uint8_t)header};
    return bytes;
}

static uint8_t *add(enum ubt_header_id header)
{
    uint8_t *bytes = add_plain(header);
    size_t count;
    const struct ubt_field *field = ubt_header_fields(header, &count);
    for (; count--; field++)
        for (unsigned bit = 0; !field->reserved && bit < field->width; bit++)
            ubt_set(bytes, UBT_PLACE(field->bit + bit, 1U), pick(2));
    return bytes;
}

static void add_payload(uint32_t size)
{
    uint8_t *bytes = ubt_build_bytes(&chain.builder, NULL, size);
    for (uint32_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)(1 + pick(255));
    chain.has_payload = true;
    chain.payload = size;
}

static void check_layers(const struct ubt_packet *packet)
{
    uint32_t at = 0;
    for (size_t i = 0; i < chain.count; i++, at++) {
        const struct ubt_layer *want = &chain.expected[i];
        while (at < packet->layer_count && packet->layers[at].header != want->header)
            at++;
        if (at == packet->layer_count || packet->layers[at].offset != want->offset)
            fail_msg("%s is not at %u", ubt_header(want->header)->title, want->offset);
    }
    for (uint32_t i = 0; i < packet->layer_count; i++)
        chain.seen[packet->layers[i].header] = true;
    assert_false(packet->malformed);
    assert_int_equal(packet->icrc, chain.builder.icrc ? UBT_CRC_GOOD : UBT_CRC_ABSENT);
    if (chain.has_payload)
        assert_int_equal(packet->payload_length, chain.payload);
}

/* Each cut gets a buffer of exactly its size, so that ASan sees a read past it. */
static void check_form(const uint8_t *bytes, uint32_t length, enum ubt_form form, bool every_cut)
{
    static struct ubt_packet packet;
    for (uint32_t cut = every_cut ? 0 : length; cut <= length; cut++) {
        uint8_t *copy = malloc(cut + !cut);
        require(copy);
        memcpy(copy, bytes, cut);
        ubt_decode(&packet, &(struct ubt_frame){copy, cut, length, form}, &chain.options);
        exercise_packet(&packet);
        assert_false(packet.malformed);
        assert_int_equal(ubt_has_note(&packet, UBT_NOTE_truncated), cut < length);
        assert_true(packet.icrc != UBT_CRC_BAD && packet.bcrc != UBT_CRC_BAD);
        if (cut == length)
            check_layers(&packet);
        /* The same bytes as a whole packet that is too short. */
        ubt_decode(&packet, &(struct ubt_frame){copy, cut, cut, form}, &chain.options);
        exercise_packet(&packet);
        free(copy);
    }
}

static void check_cuts(bool every_cut)
{
    uint8_t flits[UBT_MAX_FLIT_BYTES];
    size_t length = ubt_build_finish(&chain.builder);
    assert_true(length > 0);
    check_form(chain.bytes, (uint32_t)length, UBT_FORM_PACKET, every_cut);
    check_form(flits, (uint32_t)ubt_flits_encode(chain.bytes, length, UBT_CRC_MODE, flits),
               UBT_FORM_FLITS, every_cut);
    check_form(flits, (uint32_t)ubt_flits_encode(chain.bytes, length, UBT_NO_CRC_MODE, flits),
               UBT_FORM_FLITS_NOCRC, every_cut);
}

static void check(void)
{
    check_cuts(true);
}

static void add_network(enum carrier carrier, unsigned nlp)
{
    static const uint8_t cfgs[] = {3, 4, 7, 7, 7, 6, 9};
    ubt_set(add(UBT_HDR_lph), UBT_lph_cfg, cfgs[carrier]);
    if (carrier <= IPV6) {
        struct ubt_address address = {{10, 1, 2, 3}, carrier == IPV4 ? UBT_IPV4 : UBT_IPV6};
        add(UBT_HDR_nth_ip);
        ubt_build_ip_udp(&chain.builder, &address, &address, (uint16_t)pick(65536));
    } else if (carrier <= CNA24_CTP) {
        ubt_set(add(UBT_HDR_nth24), UBT_nth24_nlp, carrier == CNA24_CTP ? 0 : 2);
    } else {
        ubt_set(add(UBT_HDR_nth16), UBT_nth16_nlp, nlp);
    }
}

static uint8_t *add_rtph(unsigned opcode)
{
    uint8_t *rtph = add(UBT_HDR_rtph);
    ubt_set(rtph, UBT_rtph_tp_opcode, opcode);
    ubt_set(rtph, UBT_rtph_last, 1);
    ubt_set(rtph, UBT_rtph_f, 0);
    return rtph;
}

static void add_transport(enum carrier carrier)
{
    unsigned nlp = pick(carrier >= CNA24_CTP ? 3 : 2);
    if (carrier == BYPASS)
        return;
    if (carrier >= CNA24_CTP)
        ubt_set(add_plain(UBT_HDR_ctph), UBT_ctph_nlp, nlp);
    else
        ubt_set(carrier == CNA24_UTP ? add_plain(UBT_HDR_utph) : add_rtph(UBT_TP_DATA),
                UBT_rtph_nlp, nlp);
    if (nlp) {
        add(nlp == 1 ? UBT_HDR_upih32 : UBT_HDR_upih16);
        add(nlp == 1 ? UBT_HDR_eidh128 : UBT_HDR_eidh20);
    }
}

static void add_optional(bool may_have_offset)
{
    bool taid = pick(2);
    bool offset = may_have_offset && pick(2);
    chain.options.optional = UBT_OPTIONAL_NONE + (unsigned)taid + 2U * offset;
    if (taid)
        add(UBT_HDR_taidetah);
    if (offset)
        add(UBT_HDR_ofstetah);
}

static void add_response(unsigned opcode, bool compact)
{
    ubt_set(add(compact ? UBT_HDR_atah_compact : UBT_HDR_atah), UBT_atah_ta_opcode, opcode);
    if (opcode != UBT_TA_ACK)
        add_optional(opcode == UBT_TA_READ_RESPONSE);
    add_payload(opcode == UBT_TA_ACK ? 0 : opcode == UBT_TA_READ_RESPONSE ? 64 : 1U << pick(7));
}

static void add_request(unsigned opcode, bool compact)
{
    bool send = opcode <= UBT_TA_SEND_IMMEDIATE;
    bool immediate = opcode == UBT_TA_SEND_IMMEDIATE || opcode == UBT_TA_WRITE_IMMEDIATE;
    bool masked = opcode == UBT_TA_WRITE_BE || opcode == UBT_TA_WRITEBACK_BE;
    bool atomic = ubt_ta_is_atomic(opcode);
    uint32_t size = atomic ? 1U << pick(7) : masked || compact ? 64 : pick(40);

    uint8_t *btah = add(compact ? UBT_HDR_btah_compact : UBT_HDR_btah);
    ubt_set(btah, UBT_btah_ta_opcode, opcode);
    if (!compact)
        ubt_set(btah, UBT_btah_mt_en, send || immediate);
    if (ubt_get(btah, UBT_btah_ud_flag))
        add(UBT_HDR_udetah);
    if (send || immediate)
        add(UBT_HDR_mtetah);
    if (atomic || opcode == UBT_TA_READ)
        add_optional(!atomic);
    if (send)
        add(UBT_HDR_ofstetah);
    else if (compact)
        ubt_set(add(UBT_HDR_maetah_compact), UBT_maetah_compact_length, 0);
    else
        ubt_set(add(UBT_HDR_maetah), UBT_maetah_length, size);
    if (immediate)
        add(UBT_HDR_immetah);
    if (opcode == UBT_TA_WRITE_NOTIFY)
        add(UBT_HDR_ntfetah);
    if (ubt_get(btah, UBT_btah_tv_en) && opcode != UBT_TA_PREFETCH)
        add(UBT_HDR_tvetah);
    if (masked)
        add(UBT_HDR_beetah);
    add_payload(opcode == UBT_TA_READ || opcode == UBT_TA_PREFETCH ? 0 : atomic ? 2 * size : size);
}

TEST(transactions_on_every_carrier)
{
    for (unsigned i = 0; i < 2 * CARRIERS * (UBT_TA_WRITEBACK_BE + 1); i++) {
        enum carrier carrier = i % CARRIERS;
        unsigned opcode = i / CARRIERS / 2;
        if (opcode == 0x02 || opcode == 0x16 || opcode == UBT_TA_MANAGEMENT)
            continue;
        begin();
        add_network(carrier, 0);
        add_transport(carrier);
        (ubt_ta_is_response(opcode) ? add_response : add_request)(opcode, carrier == BYPASS);
        check();
    }
}

TEST(payloads_of_every_length_cross_blocks)
{
    for (uint32_t size = 0; size < 10000; size += size < 1400 ? 1 : 97) {
        begin();
        add_network(BYPASS, 0);
        ubt_set(add_plain(UBT_HDR_btah_compact), UBT_btah_ta_opcode, UBT_TA_WRITE);
        add(UBT_HDR_maetah_compact);
        add_payload(size);
        check_cuts(size == 612 || size == 1300);
    }
}

TEST(transport_responses)
{
    static const uint8_t opcodes[] = {2, 3, 5, 6, 8};
    for (unsigned i = 0; i < 60; i++) {
        unsigned opcode = opcodes[i % COUNT_OF(opcodes)];
        begin();
        add_network(i % 3, 0);
        add_rtph(opcode);
        chain.options.cetph = UBT_CETPH_LDCP + pick(2);
        if (opcode == UBT_TP_ACK_CC || opcode == UBT_TP_SACK_CC)
            add(chain.options.cetph == UBT_CETPH_LDCP ? UBT_HDR_cetph_ldcp : UBT_HDR_cetph_caqm);
        if (opcode == UBT_TP_SACK || opcode == UBT_TP_SACK_CC) {
            unsigned code = pick(5);
            ubt_set(add(UBT_HDR_saetph), UBT_saetph_bitmap_size, code);
            ubt_build_bytes(&chain.builder, NULL, (8U << code) - 8);
        }
        if (opcode == UBT_TP_CNP)
            add(UBT_HDR_cetph_cnp);
        add_payload(0);
        check();
    }
}

TEST(control_blocks)
{
    for (enum ubt_header_id kind = UBT_HDR_dllcb_null; kind <= UBT_HDR_dllcb_init; kind++) {
        begin();
        if (kind == UBT_HDR_dllcb_param_exchg_next)
            add(UBT_HDR_dllcb_param_exchg);
        add(kind);
        check();
    }
}

TEST(network_control)
{
    static const unsigned cases[][3] = {
        {0x102, UBT_HDR_ip_notify_v4, 1}, {0x102, UBT_HDR_ip_notify_v6, 2}, {0x106, UBT_HDR_npic}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        begin();
        ubt_set(add(UBT_HDR_lph), UBT_lph_cfg, UBT_CFG_NETCTL);
        ubt_set(add(UBT_HDR_netctl), UBT_netctl_protocol, cases[i][0]);
        uint8_t *pdu = add(cases[i][1]);
        ubt_set(pdu, cases[i][2] ? UBT_ip_notify_v4_version : UBT_npic_sum,
                cases[i][2] ? cases[i][2] : 2);
        for (int entry = 0; !cases[i][2] && entry < 2; entry++)
            add(UBT_HDR_npic_entry);
        check();
    }
}

static void add_tlvs(void)
{
    static const unsigned tlvs[][2] = {{0, UBT_HDR_tlv_slice_info}, {1, UBT_HDR_tlv_port_num},
                                       {2, UBT_HDR_tlv_port_info},  {200, UBT_HDR_tlv_header},
                                       {2, UBT_HDR_tlv_port_info},  {4, UBT_HDR_tlv_cap_info}};
    for (size_t i = 0; i < COUNT_OF(tlvs); i++) {
        uint8_t *tlv = add(tlvs[i][1]);
        ubt_set(tlv, UBT_tlv_header_type, tlvs[i][0]);
        ubt_set(tlv, UBT_tlv_header_length, ubt_header(tlvs[i][1])->size);
    }
}

TEST(enumeration)
{
    for (unsigned i = 0; i < 36; i++) {
        bool request = i % 2;
        unsigned command = i / 2 % 3;
        unsigned type = i / 6 % 3;
        unsigned hops = pick(12);
        begin();
        add_network(CNA16_CTP, UBT_NTH_ENUMERATION);
        add(UBT_HDR_upih16);
        ubt_build_bytes(&chain.builder, NULL, 2);
        uint8_t *header = add(UBT_HDR_scan_header);
        ubt_set(header, UBT_scan_header_r, request);
        ubt_set(header, UBT_scan_header_type, type);
        ubt_set(header, UBT_scan_header_hops, hops);
        for (size_t dwords = ubt_path_size(type, hops) / 4 * (1U + request); dwords; dwords--)
            add(UBT_HDR_scan_path_dword_4bit + type);
        uint8_t *pdu = add(request ? UBT_HDR_scan_request : UBT_HDR_scan_response);
        ubt_set(pdu, UBT_scan_request_cmd, command);
        ubt_set(pdu, UBT_scan_request_opcode, request);
        if (command == UBT_SCAN_TOPOLOGY && !request)
            add_tlvs();
        if (command == UBT_SCAN_CNA_CONFIG && request)
            add(UBT_HDR_cna_config_request);
        if (command == UBT_SCAN_CNA_QUERY)
            add(request ? UBT_HDR_cna_query_request : UBT_HDR_cna_query_response);
        ubt_set(pdu, UBT_scan_request_length,
                (size_t)(chain.bytes + chain.builder.length - pdu) / 4);
        chain.builder.icrc = i >= 18;
        check();
    }
}

static void add_pdu(enum ubt_header_id header)
{
    uint8_t *pdu = add(header);
    if (header == UBT_HDR_vdm_vendor) {
        ubt_set(pdu, UBT_vdm_vendor_vendor_id, 0xcc08);
        add(UBT_HDR_vdm_hisilicon);
    } else if (header == UBT_HDR_entity_info_response) {
        ubt_set(pdu, UBT_entity_info_response_mue_nums, 1);
        add(UBT_HDR_entity_info_entry);
    } else if (header == UBT_HDR_neighbor_query_request) {
        ubt_set(pdu, UBT_neighbor_query_request_d, 1);
        ubt_set(pdu, UBT_neighbor_query_request_port_num, 4);
        add(UBT_HDR_neighbor_query_port);
        add(UBT_HDR_neighbor_query_port);
    } else if (header == UBT_HDR_ers_exchange_get_request ||
               header == UBT_HDR_ers_exchange_set_request) {
        ubt_set(pdu, UBT_ers_exchange_get_request_opcode,
                header == UBT_HDR_ers_exchange_set_request);
    }
}

TEST(configuration_management)
{
    static const unsigned messages[][2] = {{0x00, UBT_HDR_error_pdu},
                                           {0x12, UBT_HDR_link_change_pdu},
                                           {0x22, UBT_HDR_hot_plug_pdu},
                                           {0x04, UBT_HDR_config_request},
                                           {0x35, UBT_HDR_config_response},
                                           {0xf6, UBT_HDR_vdm_vendor},
                                           {0x18, UBT_HDR_ers_exchange_get_request},
                                           {0x18, UBT_HDR_ers_exchange_set_request},
                                           {0x19, UBT_HDR_ers_exchange_get_response},
                                           {0x29, UBT_HDR_entity_info_response},
                                           {0x78, UBT_HDR_neighbor_query_request},
                                           {0x2a, UBT_HDR_token_check_request},
                                           {0x2b, UBT_HDR_token_check_response},
                                           {0x0c, UBT_HDR_entity_registration},
                                           {0x1c, UBT_HDR_entity_deregistration},
                                           {0x2c, UBT_HDR_bus_instance_create},
                                           {0x3c, UBT_HDR_bus_instance_destroy},
                                           {0x4c, UBT_HDR_config_completion},
                                           {0x5c, UBT_HDR_port_reset_notification}};
    for (size_t i = 0; i < COUNT_OF(messages); i++) {
        begin();
        add_network(CNA16_CTP, 0);
        add_transport(CNA16_CTP);
        ubt_set(add_plain(UBT_HDR_btah), UBT_btah_ta_opcode, UBT_TA_MANAGEMENT);
        uint8_t *mgmtetah = add(UBT_HDR_mgmtetah);
        size_t start = chain.builder.length;
        mgmtetah[0] = (uint8_t)messages[i][0];
        add_pdu(messages[i][1]);
        ubt_set(mgmtetah, UBT_mgmtetah_pdu_length, chain.builder.length - start);
        check();
    }
}

TEST(urpc_and_interrupts)
{
    static const unsigned kinds[] = {UBT_HDR_urpc_request, UBT_HDR_urpc_ack, UBT_HDR_urpc_response};
    for (unsigned type = 0; type <= COUNT_OF(kinds); type++) {
        begin();
        chain.options = (struct ubt_decode_options){.urpc = true, .interrupt_address = 0x1000};
        add_network(IPV4, 0);
        add_transport(IPV4);
        uint8_t *btah = add_plain(UBT_HDR_btah);
        if (type == COUNT_OF(kinds)) {
            ubt_set(btah, UBT_btah_ta_opcode, UBT_TA_WRITE);
            ubt_set(add(UBT_HDR_maetah), UBT_maetah_address, 0x1000);
            add(UBT_HDR_usi_pdu);
        } else {
            add_plain(UBT_HDR_ofstetah);
            uint8_t *message = add(kinds[type]);
            message[0] = (uint8_t)(0x10 | type);
            ubt_set(message,
                    type ? UBT_urpc_response_request_id_range : UBT_urpc_request_arg_dma_count,
                    type ? 0x0200 : 1);
            if (kinds[type] != UBT_HDR_urpc_ack)
                add(type ? UBT_HDR_urpc_return_offset : UBT_HDR_urpc_arg_dma);
        }
        check();
    }
}

/* Runs last. Linux's two headers have no LPH before them, and are tested end to end. */
TEST(every_header_was_met)
{
    for (enum ubt_header_id id = 0; id <= UBT_HDR_note; id++)
        if (!chain.seen[id] && id != UBT_HDR_linux_ubl && id != UBT_HDR_linux_ubl_netctl)
            fail_msg("no chain has %s", ubt_header(id)->title);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(transactions_on_every_carrier),
        cmocka_unit_test(payloads_of_every_length_cross_blocks),
        cmocka_unit_test(transport_responses),
        cmocka_unit_test(control_blocks),
        cmocka_unit_test(network_control),
        cmocka_unit_test(enumeration),
        cmocka_unit_test(configuration_management),
        cmocka_unit_test(urpc_and_interrupts),
        cmocka_unit_test(every_header_was_met),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
