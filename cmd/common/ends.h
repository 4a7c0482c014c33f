/* The two ends of a measurement, for the programs that move data. */
#ifndef UBTOOLS_CMD_ENDS_H
#define UBTOOLS_CMD_ENDS_H

#include <ubtools/datapath.h>

#include "common/sources.h"

struct end_settings {
    struct source_settings source;
    uint64_t port;
    const char *device, *eid;
    bool events, lists_devices;
    bool asks_for_echo; /* on hardware the peer then becomes the EID at which the target answers */
};

struct source_option_table device_options(struct end_settings *settings);

/* What the settings say of the device. It points into them. */
struct ubt_device_options device_options_of(const struct end_settings *settings);

/* For --devices. Returns the exit status. */
int list_devices(const struct end_settings *settings);

/* Starts as all zero. */
struct ends {
    enum ubt_datapath datapath;
    struct ubt_source *source; /* and its fabric, where there is management */
    struct ubt_fabric *fabric;
    const struct ubt_node *from, *to; /* `to` is NULL if the target is known but cut off */
    struct ubt_device *device;
    struct ubt_address local, peer;
    char *from_name, *to_name;
};

/*
 * These complain if they fail; close the ends even then. The target is a node of a fabric, and else
 * a host or an EID; of a name's addresses, the first that answers. Without a target the device
 * listens, and answers the echo.
 */
bool open_ends(struct ends *ends, const struct end_settings *settings, const char *target);
/* Reads a whole capture. The settings' on_frame may use is_between() meanwhile. */
bool read_recording(struct ends *ends, const struct end_settings *settings, const char *target);
void close_ends(struct ends *ends);

/* The first of a name's addresses. */
bool resolve_host(const char *name, enum ubt_family family, struct ubt_address *address);
/* An end that was not named stands for any. */
bool is_between(const struct ends *ends, const struct ubt_address *from,
                const struct ubt_address *to);
bool is_simulated(const struct ends *ends);
/* An object that has "from" and "target". */
json_object *describe_ends(const struct ends *ends);
/* Says that a listener is ready, for people and for scripts that wait for it. */
void announce_listener(bool json, const char *address);
/* Aligned to a page, as a queue needs it; NULL if there is not so much. Free it with free(). */
uint8_t *queue_memory(size_t size);

#endif
