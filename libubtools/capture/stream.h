/* The bytes of a capture file, on their way to libpcap. */
#ifndef UBTOOLS_CAPTURE_STREAM_H
#define UBTOOLS_CAPTURE_STREAM_H

#include <ubtools/error.h>

#include <stdint.h>
#include <stdio.h>

struct stream;

/* Close `file` first, then free the stream. */
struct stream *stream_open(const char *path, FILE **file, struct ubt_error *error);
/* The pcapng interface of the next packet, which libpcap does not tell. Call once a packet. */
uint32_t stream_next_interface(struct stream *stream);
double stream_progress(const struct stream *stream);
/* What is wrong with the gzip data, or NULL. */
void stream_free(struct stream *stream);
const char *stream_fault(const struct stream *stream);

#endif
