/* The echo's parts, for a caller that polls the device itself because it has many echoes open. */
#ifndef UBTOOLS_DATAPATH_ECHO_H
#define UBTOOLS_DATAPATH_ECHO_H

#include <ubtools/echo.h>

/* As ubt_echo_open(), with room for `most_open` requests. Its completions come with `owner`. */
struct ubt_echo *open_echo(struct ubt_device *device, const struct ubt_echo_options *options,
                           uint32_t most_open, void *owner, struct ubt_error *error);
int take_echo_completion(struct ubt_echo *echo, const struct ubt_completion *completion,
                         int64_t now, struct ubt_error *error);
/* Reports the requests that have timed out. Returns when the next one will, or INT64_MAX. */
int64_t expire_echoes(struct ubt_echo *echo, int64_t now);
/* Whether the latest request is still awaited. */
bool awaits_latest_echo(const struct ubt_echo *echo);
/* Whether all requests have left the device. */
bool have_echoes_left(const struct ubt_echo *echo);
/*
 * Gives the requests to come other ends or another flow; all before them must have left. Returns
 * false, and changes nothing, if the device needs a new queue for that, as hardware does.
 */
bool redirect_echo(struct ubt_echo *echo, const struct ubt_address *local,
                   const struct ubt_address *peer, uint32_t flow);

#endif
