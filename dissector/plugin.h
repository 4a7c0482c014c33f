/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the plugin's files share. One source serves Wireshark 4.0 to 4.6. */
#ifndef UB_DISSECTOR_PLUGIN_H
#define UB_DISSECTOR_PLUGIN_H

#include <ubtools/field.h>
#include <ubtools/unwrap.h>

#include <epan/packet.h>
#include <epan/prefs.h>
#include <ws_version.h>

/* The two differ in size, so never cast between them. */
#if WIRESHARK_VERSION_MAJOR == 4 && WIRESHARK_VERSION_MINOR < 4
typedef gboolean wireshark_bool;
#else
typedef bool wireshark_bool;
#endif

extern int proto_ub;

void register_preferences(void);
struct ubt_decode_options preferred_options(void);

void register_fields(void);
/* Shows layers `first` up to `end` under one top-level item. `tvb` holds the packet's frame. */
void show_layers(tvbuff_t *tvb, packet_info *pinfo, proto_tree *tree,
                 const struct ubt_packet *packet, uint32_t first, uint32_t end, const char *title);

/* Finds the IP header before a UDP payload. Returns a tvb that starts where the frame does. */
tvbuff_t *locate_uboe(tvbuff_t *payload, packet_info *pinfo, struct ubt_unwrapped *found);
struct ubt_frame frame_of(tvbuff_t *tvb, enum ubt_form form);

#endif
