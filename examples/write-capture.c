/* Builds a Write over RTP and its acknowledgement with libubtools, and saves them as a capture. */
#include <ubtools/build.h>
#include <ubtools/capture.h>

#include <stdio.h>

enum { PACKETS = 3, MTU = 1024, FIRST_PSN = 100 };

static const struct ubt_address hosts[] = {{{192, 0, 2, 1}, UBT_IPV4}, {{192, 0, 2, 2}, UBT_IPV4}};

static uint8_t *add_rtp(struct ubt_builder *builder, unsigned from, unsigned opcode, unsigned psn)
{
    ubt_set(ubt_build_header(builder, UBT_HDR_lph), UBT_lph_cfg, UBT_CFG_IPV4);
    ubt_set(ubt_build_header(builder, UBT_HDR_nth_ip), UBT_nth_ip_npi_id, 1);
    ubt_build_ip_udp(builder, &hosts[from], &hosts[!from], 50000);
    uint8_t *rtph = ubt_build_header(builder, UBT_HDR_rtph);
    ubt_set(rtph, UBT_rtph_tp_opcode, opcode);
    ubt_set(rtph, UBT_rtph_src_tpn, 10 + from);
    ubt_set(rtph, UBT_rtph_dst_tpn, 11 - from);
    ubt_set(rtph, UBT_rtph_psn, psn);
    return rtph;
}

static void add_write(struct ubt_builder *builder, unsigned index)
{
    ubt_set(add_rtp(builder, 0, UBT_TP_DATA, FIRST_PSN + index), UBT_rtph_last,
            index == PACKETS - 1);
    ubt_set(ubt_build_header(builder, UBT_HDR_btah), UBT_btah_ta_opcode, UBT_TA_WRITE);
    uint8_t *maetah = ubt_build_header(builder, UBT_HDR_maetah);
    ubt_set(maetah, UBT_maetah_address, 0x10000 + index * MTU);
    ubt_set(maetah, UBT_maetah_length, PACKETS * MTU);
    ubt_build_bytes(builder, NULL, MTU);
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("Usage: write-capture FILE\n", stderr);
        return 2;
    }
    struct ubt_error error;
    struct ubt_capture_writer *writer = ubt_capture_create(argv[1], UBT_LINK_EXPORTED_PDU, &error);
    int status = writer ? 0 : -1;
    for (unsigned i = 0; i <= PACKETS && status == 0; i++) {
        uint8_t bytes[2 * MTU];
        struct ubt_builder builder;
        ubt_build_begin(&builder, bytes, sizeof bytes);
        if (i < PACKETS)
            add_write(&builder, i);
        else
            add_rtp(&builder, 1, UBT_TP_ACK, FIRST_PSN + PACKETS - 1);
        uint32_t length = (uint32_t)ubt_build_finish(&builder);
        struct ubt_frame frame = {bytes, length, length, UBT_FORM_PACKET};
        status = ubt_capture_write_native(writer, &frame, 250 * i,
                                          i < PACKETS ? UBT_SENT : UBT_RECEIVED, &error);
    }
    if (ubt_capture_finish(writer, status ? NULL : &error) == 0 && status == 0)
        return 0;
    fprintf(stderr, "write-capture: %s\n", error.message);
    return 2;
}
