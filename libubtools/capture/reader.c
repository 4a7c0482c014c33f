#include <ubtools/capture.h>

#include "capture/stream.h"

#include <inttypes.h>
#include <pcap/pcap.h>
#include <poll.h>
#include <stdlib.h>

enum { WHOLE_FRAMES = 262144, IDLE_MS = 200, BATCH_MS = 20, KERNEL_BUFFER = 64 << 20 };

struct ubt_capture {
    pcap_t *pcap;
    struct stream *stream; /* NULL on an interface */
    char *name;
    struct bpf_program filter;
    uint64_t count;
    int link_type;
    int ns_per_tick;
};

static struct ubt_capture *new_capture(const char *name, struct ubt_error *error)
{
    struct ubt_capture *capture = calloc(1, sizeof *capture);
    if (capture && (capture->name = strdup(name)))
        return capture;
    free(capture);
    ubt_fail_memory(error);
    return NULL;
}

static struct ubt_capture *opened(struct ubt_capture *capture)
{
    int dlt = pcap_datalink(capture->pcap);
    capture->link_type = dlt == DLT_RAW ? UBT_LINK_RAW_IP : dlt;
    capture->ns_per_tick =
        pcap_get_tstamp_precision(capture->pcap) == PCAP_TSTAMP_PRECISION_NANO ? 1 : 1000;
    return capture;
}

struct ubt_capture *ubt_capture_open(const char *path, struct ubt_error *error)
{
    struct ubt_capture *capture = new_capture(strcmp(path, "-") ? path : "standard input", error);
    FILE *file;
    if (capture && (capture->stream = stream_open(path, &file, error))) {
        char reason[PCAP_ERRBUF_SIZE];
        capture->pcap =
            pcap_fopen_offline_with_tstamp_precision(file, PCAP_TSTAMP_PRECISION_NANO, reason);
        if (capture->pcap)
            return opened(capture);
        const char *fault = stream_fault(capture->stream);
        ubt_fail(error, UBT_ERR_INVALID, "%s: not a readable pcap or pcapng capture (%s)",
                 capture->name, fault ? fault : reason);
        fclose(file);
    }
    ubt_capture_close(capture);
    return NULL;
}

/* Returns libpcap's status. An interface that has only microseconds will do. */
static int configure(pcap_t *pcap, unsigned snap_length, bool promiscuous)
{
    int status;
    if ((status = pcap_set_snaplen(pcap, snap_length ? (int)snap_length : WHOLE_FRAMES)) ||
        (status = pcap_set_promisc(pcap, promiscuous)) ||
        (status = pcap_set_timeout(pcap, BATCH_MS)) ||
        (status = pcap_set_buffer_size(pcap, KERNEL_BUFFER)))
        return status;
    status = pcap_set_tstamp_precision(pcap, PCAP_TSTAMP_PRECISION_NANO);
    return status == PCAP_ERROR_TSTAMP_PRECISION_NOTSUP ? 0 : status;
}

static int activate(struct ubt_capture *capture, unsigned snap_length, bool promiscuous,
                    struct ubt_error *error)
{
    int status = configure(capture->pcap, snap_length, promiscuous);
    if (status == 0)
        status = pcap_activate(capture->pcap);
    if (status == PCAP_ERROR_PERM_DENIED)
        return ubt_fail(error, UBT_ERR_PERMISSION, "%s: capturing needs root or CAP_NET_RAW",
                        capture->name);
    if (status == PCAP_ERROR_NO_SUCH_DEVICE)
        return ubt_fail(error, UBT_ERR_NOT_FOUND, "%s: no such interface", capture->name);
    if (status < 0)
        return ubt_fail(error, UBT_ERR_IO, "%s: %s", capture->name,
                        status == PCAP_ERROR ? pcap_geterr(capture->pcap)
                                             : pcap_statustostr(status));
    /* Version 2, where it is offered, names the interface: that tells a packet's copies apart. */
    if (pcap_datalink(capture->pcap) == DLT_LINUX_SLL) {
        int refused = pcap_set_datalink(capture->pcap, UBT_LINK_COOKED2);
        (void)refused;
    }
    char reason[PCAP_ERRBUF_SIZE];
    if (pcap_setnonblock(capture->pcap, 1, reason) < 0)
        return ubt_fail(error, UBT_ERR_IO, "%s: %s", capture->name, reason);
    return 0;
}

struct ubt_capture *ubt_capture_open_live(const char *interface, unsigned snap_length,
                                          bool promiscuous, struct ubt_error *error)
{
    struct ubt_capture *capture = new_capture(interface, error);
    if (!capture)
        return NULL;
    char reason[PCAP_ERRBUF_SIZE];
    capture->pcap = pcap_create(interface, reason);
    if (capture->pcap) {
        if (activate(capture, snap_length, promiscuous, error) == 0)
            return opened(capture);
    } else {
        ubt_fail(error, UBT_ERR_IO, "%s: %s", interface, reason);
    }
    ubt_capture_close(capture);
    return NULL;
}

void ubt_capture_close(struct ubt_capture *capture)
{
    if (!capture)
        return;
    pcap_freecode(&capture->filter);
    if (capture->pcap)
        pcap_close(capture->pcap);
    stream_free(capture->stream);
    free(capture->name);
    free(capture);
}

int ubt_capture_filter(struct ubt_capture *capture, const char *expression, struct ubt_error *error)
{
    pcap_freecode(&capture->filter);
    if (pcap_compile(capture->pcap, &capture->filter, expression, 1, PCAP_NETMASK_UNKNOWN) < 0 ||
        (!capture->stream && pcap_setfilter(capture->pcap, &capture->filter) < 0))
        return ubt_fail(error, UBT_ERR_INVALID, "BPF filter '%s': %s", expression,
                        pcap_geterr(capture->pcap));
    return 0;
}

static enum ubt_capture_result fail_reading(const struct ubt_capture *capture,
                                            struct ubt_error *error)
{
    const char *fault = capture->stream ? stream_fault(capture->stream) : NULL;
    const char *reason = fault ? fault : pcap_geterr(capture->pcap);
    /* libpcap reads a pcapng only if all its interfaces are alike. */
    const char *advice = strstr(reason, "different from")
                             ? "; split it by interface with tshark -Y frame.interface_id==N -F "
                               "nsecpcap -w FILE, or convert it with editcap -F nsecpcap"
                             : "";
    ubt_fail(error, UBT_ERR_IO, "%s: cannot read on after frame %" PRIu64 ": %s%s", capture->name,
             capture->count, reason, advice);
    return UBT_CAPTURE_FAILED;
}

enum ubt_capture_result ubt_capture_next(struct ubt_capture *capture, struct ubt_record *record,
                                         struct ubt_error *error)
{
    struct pcap_pkthdr *header;
    for (bool waited = false;;) {
        int status = pcap_next_ex(capture->pcap, &header, &record->data);
        if (status == PCAP_ERROR_BREAK)
            return UBT_CAPTURE_END;
        if (status < 0)
            return fail_reading(capture, error);
        if (status == 0) {
            struct pollfd readable = {pcap_get_selectable_fd(capture->pcap), POLLIN, 0};
            if (waited || poll(&readable, 1, IDLE_MS) <= 0)
                return UBT_CAPTURE_IDLE;
            waited = true;
            continue;
        }
        record->number = ++capture->count;
        record->interface = capture->stream ? stream_next_interface(capture->stream) : 0;
        if (!capture->stream || !capture->filter.bf_insns ||
            pcap_offline_filter(&capture->filter, header, record->data))
            break;
    }
    record->captured = header->caplen;
    record->length = header->len;
    record->link_type = capture->link_type;
    /* A pcap file's seconds are unsigned, but libpcap reads them as signed. */
    int64_t seconds = header->ts.tv_sec < 0 ? (uint32_t)header->ts.tv_sec : header->ts.tv_sec;
    record->time_ns = ubt_time_from(seconds, (int64_t)header->ts.tv_usec * capture->ns_per_tick);
    return UBT_CAPTURE_RECORD;
}

int ubt_capture_link_type(const struct ubt_capture *capture)
{
    return capture->link_type;
}

const char *ubt_link_type_name(int link_type)
{
    const char *name =
        pcap_datalink_val_to_description(link_type == UBT_LINK_RAW_IP ? DLT_RAW : link_type);
    return name ? name : "unnamed";
}

uint64_t ubt_capture_count(const struct ubt_capture *capture)
{
    return capture->count;
}

double ubt_capture_progress(const struct ubt_capture *capture)
{
    return capture->stream ? stream_progress(capture->stream) : -1;
}

uint64_t ubt_capture_dropped(struct ubt_capture *capture)
{
    struct pcap_stat statistics;
    return !capture->stream && pcap_stats(capture->pcap, &statistics) == 0 ? statistics.ps_drop : 0;
}
