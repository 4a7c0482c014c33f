/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the plugin's files share. One source serves Wireshark 4.0 to 4.6. */
#ifndef UB_DISSECTOR_PLUGIN_H
#define UB_DISSECTOR_PLUGIN_H

#include <ubtools/analysis.h>

#include <epan/packet.h>
#include <epan/prefs.h>
#include <ws_version.h>

/* The two differ in size, so never cast between them. */
#if WIRESHARK_VERSION_MAJOR == 4 && WIRESHARK_VERSION_MINOR < 4
typedef gboolean wireshark_bool;
#else
typedef bool wireshark_bool;
#endif

static inline nstime_t as_nstime(int64_t ns)
{
    return (nstime_t){ns / 1000000000, (int)(ns % 1000000000)};
}

extern int proto_ub;

void register_preferences(void);
struct ubt_decode_options preferred_options(void);
int64_t preferred_dedup_ns(void);

void register_fields(void);
/* Shows layers `first` up to `end` under one item, and returns its tree. `tvb` holds the packet's
 * frame. */
proto_tree *show_layers(tvbuff_t *tvb, packet_info *pinfo, proto_tree *tree,
                        const struct ubt_packet *packet, uint32_t first, uint32_t end,
                        const char *title);

void register_analysis(void);
void decode_and_judge(packet_info *pinfo, const struct ubt_unwrapped *found,
                      const struct ubt_decode_options *options, struct ubt_packet *packet,
                      struct ubt_verdict *verdict);
void show_replies(tvbuff_t *tvb, const packet_info *pinfo, proto_tree *tree);

void register_statistics(void);
void feed_statistics(tvbuff_t *tvb, packet_info *pinfo, proto_tree *tree,
                     const struct ubt_packet *packet, const struct ubt_verdict *verdict);

/* Wireshark has no type for a CNA or a GUID, so they go as text. */
void set_text_address(packet_info *pinfo, address *theirs, const struct ubt_address *ours,
                      const char *if_none);

/* Finds the IP header before a UDP payload. Returns a tvb that starts where the frame does. */
tvbuff_t *locate_uboe(tvbuff_t *payload, packet_info *pinfo, struct ubt_unwrapped *found);
uint32_t interface_of(const packet_info *pinfo);
struct ubt_frame frame_of(tvbuff_t *tvb, enum ubt_form form);

#endif
