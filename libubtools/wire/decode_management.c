/* Configuration management messages (10.4.3.3). */
#include "wire/cursor.h"

#include <ubtools/field.h>

enum { HISILICON = 0xcc08, RESPONSE = 1 };

/* The messages whose PDU is one fixed header. */
static const struct {
    uint8_t message;
    enum ubt_header_id pdu;
} fixed_pdus[] = {
    {UBT_MSG_CFG0_READ, UBT_HDR_config_request},
    {UBT_MSG_CFG0_READ + RESPONSE, UBT_HDR_config_response},
    {UBT_MSG_CFG0_WRITE, UBT_HDR_config_request},
    {UBT_MSG_CFG0_WRITE + RESPONSE, UBT_HDR_config_response},
    {UBT_MSG_CFG1_READ, UBT_HDR_config_request},
    {UBT_MSG_CFG1_READ + RESPONSE, UBT_HDR_config_response},
    {UBT_MSG_CFG1_WRITE, UBT_HDR_config_request},
    {UBT_MSG_CFG1_WRITE + RESPONSE, UBT_HDR_config_response},
    {UBT_MSG_CORRECTABLE_ERROR, UBT_HDR_error_pdu},
    {UBT_MSG_NON_FATAL_ERROR, UBT_HDR_error_pdu},
    {UBT_MSG_FATAL_ERROR, UBT_HDR_error_pdu},
    {UBT_MSG_LINK_UP, UBT_HDR_link_change_pdu},
    {UBT_MSG_LINK_DOWN, UBT_HDR_link_change_pdu},
    {UBT_MSG_BUTTON, UBT_HDR_hot_plug_pdu},
    {UBT_MSG_PRESENCE, UBT_HDR_hot_plug_pdu},
    {UBT_MSG_RESOURCE_SPACE + RESPONSE, UBT_HDR_ers_exchange_get_response},
    {UBT_MSG_TOKEN_CHECK, UBT_HDR_token_check_request},
    {UBT_MSG_TOKEN_CHECK + RESPONSE, UBT_HDR_token_check_response},
    {UBT_MSG_REGISTER, UBT_HDR_entity_registration},
    {UBT_MSG_DEREGISTER, UBT_HDR_entity_deregistration},
    {UBT_MSG_INSTANCE_CREATE, UBT_HDR_bus_instance_create},
    {UBT_MSG_INSTANCE_DESTROY, UBT_HDR_bus_instance_destroy},
    {UBT_MSG_CONFIG_COMPLETE, UBT_HDR_config_completion},
    {UBT_MSG_PORT_RESET, UBT_HDR_port_reset_notification},
};

static void take_vendor_message(struct cursor *cursor)
{
    const uint8_t *vendor = TAKE(cursor, vdm_vendor);
    if (vendor && ubt_get(vendor, UBT_vdm_vendor_vendor_id) == HISILICON &&
        left(cursor) >= UBT_SIZE_vdm_hisilicon)
        TAKE(cursor, vdm_hisilicon);
}

static void take_resource_request(struct cursor *cursor)
{
    const uint8_t *first = peek(cursor, UBT_SIZE_ers_exchange_get_request);
    if (first && ubt_get(first, UBT_ers_exchange_get_request_opcode))
        TAKE(cursor, ers_exchange_set_request);
    else
        TAKE(cursor, ers_exchange_get_request);
}

static void take_entity_information(struct cursor *cursor)
{
    const uint8_t *info = TAKE(cursor, entity_info_response);
    if (info)
        take_records(cursor, UBT_HDR_entity_info_entry,
                     ubt_get32(info, UBT_entity_info_response_mue_nums));
}

static void take_neighbor_query(struct cursor *cursor)
{
    const uint8_t *query = TAKE(cursor, neighbor_query_request);
    if (!query || !ubt_get(query, UBT_neighbor_query_request_d))
        return;
    uint32_t ports = ubt_get32(query, UBT_neighbor_query_request_port_num);
    if (ports > 2)
        take_records(cursor, UBT_HDR_neighbor_query_port, ports - 2);
    if (ports > 2 && ports % 2 && left(cursor) == UBT_SIZE_neighbor_query_port)
        cursor->at = cursor->end; /* an odd list is padded to a dword */
}

static void take_pdu(struct cursor *cursor, unsigned message)
{
    switch (message) {
    case UBT_MSG_VENDOR:
    case UBT_MSG_VENDOR + RESPONSE:
        take_vendor_message(cursor);
        return;
    case UBT_MSG_RESOURCE_SPACE:
        take_resource_request(cursor);
        return;
    case UBT_MSG_ENTITY_INFO + RESPONSE:
        take_entity_information(cursor);
        return;
    case UBT_MSG_NEIGHBOR_QUERY:
        take_neighbor_query(cursor);
        return;
    case UBT_MSG_NEIGHBOR_QUERY + RESPONSE:
        take_tlvs(cursor);
        return;
    default:
        break;
    }
    for (size_t i = 0; i < COUNT_OF(fixed_pdus); i++) {
        if (fixed_pdus[i].message == message) {
            take_records(cursor, fixed_pdus[i].pdu, 1);
            return;
        }
    }
    note_if(cursor, !ubt_message_name(message), UBT_NOTE_reserved_value);
}

void decode_management(struct cursor *cursor)
{
    const uint8_t *mgmtetah = cursor->packet->headers.management = TAKE(cursor, mgmtetah);
    if (!mgmtetah)
        return;
    uint32_t length = ubt_get32(mgmtetah, UBT_mgmtetah_pdu_length);
    if (length > left(cursor) || length > UBT_MAX_PDU) {
        stop(cursor, UBT_NOTE_pdu_length);
        return;
    }
    note_if(cursor, length < left(cursor), UBT_NOTE_extra_bytes);
    cursor->end = cursor->at + length;
    /* Many responses, and any failure, may come without a PDU. */
    if (length || !ubt_get(mgmtetah, UBT_mgmtetah_rsp))
        take_pdu(cursor, mgmtetah[0]);
    take_payload(cursor);
}
