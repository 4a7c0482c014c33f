/* Finding and opening a URMA device. */
#include "urma/module/module.h"

#include <ubtools/parse.h>

#include "base/names.h"
#include "base/sockets.h"
#include "base/util.h"
#include "datapath/soft_device.h"

#include <stdio.h>

enum { MOST_COMPLETIONS = 1 << 18 };

int fail_in_urma(struct ubt_error *error, const char *call, int status)
{
    return ubt_fail(error, status == EPERM || status == EACCES ? UBT_ERR_PERMISSION : UBT_ERR_IO,
                    "%s: %s", call,
                    status > 0 && status != URMA_FAIL
                        ? strerror(status)
                        : "liburma gives no reason; the system log may");
}

/* Returns whether liburma is ours to end. */
static int begin_liburma(struct ubt_error *error)
{
    urma_status_t status = urma_init(&(urma_init_attr_t){0});
    if (status != URMA_SUCCESS && status != URMA_EEXIST)
        return ubt_fail(error, UBT_ERR_NOT_FOUND, "liburma has no provider that it can load");
    return status == URMA_SUCCESS;
}

struct place {
    urma_device_t *device;
    const char *name;
    uint32_t index;
    struct ubt_address eid;
};

static void visit_places(void (*visit)(void *context, const struct place *place), void *context)
{
    int count = 0;
    urma_device_t **devices = urma_get_device_list(&count);
    for (int i = 0; devices && i < count && devices[i]; i++) {
        uint32_t eid_count = 0;
        urma_eid_info_t *eids = urma_get_eid_list(devices[i], &eid_count);
        for (uint32_t k = 0; eids && k < eid_count; k++)
            visit(context, &(struct place){devices[i], devices[i]->name, eids[k].eid_index,
                                           address_of_eid(&eids[k].eid)});
        if (eids)
            urma_free_eid_list(eids);
    }
    if (devices)
        urma_free_device_list(devices);
}

struct listing {
    ubt_device_visitor *visit;
    void *context;
};

static void list_place(void *context, const struct place *place)
{
    const struct listing *listing = context;
    listing->visit(listing->context, place->name, place->index, &place->eid);
}

int ubt_list_urma_devices(ubt_device_visitor *visit, void *context, struct ubt_error *error)
{
    int began = begin_liburma(error);
    if (began >= 0)
        visit_places(list_place, &(struct listing){visit, context});
    if (began > 0)
        urma_uninit();
    return MIN(began, 0);
}

struct choice {
    const char *name, *eid; /* NULL for any */
    struct place first;
    bool is_ambiguous;
    const urma_device_t *latest;
    struct ubt_text names;
};

static bool is_named(const struct place *place, const char *text)
{
    struct ubt_address address;
    uint64_t index;
    if (!ubt_parse_address(text, &address))
        return ubt_parse_number(text, &index) && index == place->index;
    urma_eid_t wanted = eid_of(&address), own = eid_of(&place->eid);
    return memcmp(wanted.raw, own.raw, sizeof own) == 0;
}

/* A device's first EID will do, but no first device: a test on the wrong one misleads. */
static void consider(void *context, const struct place *place)
{
    struct choice *choice = context;
    const char *name = choice->name, *eid = choice->eid;

    if (place->device != choice->latest)
        ubt_text_printf(&choice->names, "%s%s", choice->latest ? ", " : "", place->name);
    choice->latest = place->device;
    if ((name && strcmp(name, place->name) != 0) || (eid && !is_named(place, eid)))
        return;
    choice->is_ambiguous |= choice->first.device && choice->first.device != place->device;
    choice->first = choice->first.device ? choice->first : *place;
}

/* The first by name, as urma_ping prefers bonding_dev_0. */
static void consider_bonding(void *context, const struct place *place)
{
    struct choice *choice = context;
    if (is_bonding_device(place->name) &&
        (!choice->name || strcmp(choice->name, place->name) == 0) &&
        (!choice->first.device || strcmp(place->name, choice->first.name) < 0))
        choice->first = *place;
}

/* The responder is a physical device's jetty, which a bonding device cannot import. */
static struct echo_path choose_echo_path(const struct ubt_device_options *options)
{
    struct choice bonding = {.name = options->device};
    if (!options->eid)
        visit_places(consider_bonding, &bonding);
    return find_echo_path(options->echo_target, bonding.first.device ? &bonding.first.eid : NULL);
}

static int choose_place(const char *name, const char *eid, struct place *place,
                        struct ubt_error *error)
{
    char names[320];
    struct choice choice = {.name = name, .eid = eid, .names = UBT_TEXT(names)};
    visit_places(consider, &choice);
    *place = choice.first;
    if (!choice.latest)
        return ubt_fail(error, UBT_ERR_NOT_FOUND, "liburma finds no device that has an EID");
    if (!place->device)
        return ubt_fail(error, UBT_ERR_INVALID, "there is no such device or EID among %s", names);
    if (choice.is_ambiguous)
        return ubt_fail(error, UBT_ERR_INVALID, "there are several devices: %s", names);
    return 0;
}

int create_jfc(struct urma_adapter *adapter, struct ubt_error *error)
{
    errno = 0;
    if (!(adapter->jfce = urma_create_jfce(adapter->context)))
        return fail_in_urma(error, "urma_create_jfce", errno);
    urma_jfc_cfg_t config = {.depth = adapter->free_completions, .jfce = adapter->jfce};
    if (!(adapter->jfc = urma_create_jfc(adapter->context, &config)))
        return fail_in_urma(error, "urma_create_jfc", errno);
    return 0;
}

void delete_jfc(struct urma_adapter *adapter)
{
    if (adapter->jfc)
        urma_delete_jfc(adapter->jfc);
    if (adapter->jfce)
        urma_delete_jfce(adapter->jfce);
    adapter->jfc = NULL;
    adapter->jfce = NULL;
    adapter->armed = false;
}

static int set_up(struct urma_adapter *adapter, const struct ubt_device_options *options,
                  struct ubt_error *error)
{
    struct echo_path echo = {0};
    struct place place;
    if (options->echo_target)
        echo = choose_echo_path(options);
    int status = echo.source.family
                     ? choose_place(NULL, address_text(&echo.source).text, &place, error)
                     : choose_place(options->device, options->eid, &place, error);
    if (status < 0)
        return -1;
    status = urma_query_device(place.device, &adapter->attributes);
    if (status)
        return fail_in_urma(error, "urma_query_device", status);
    adapter->free_completions = MIN(adapter->attributes.dev_cap.max_jfc_depth, MOST_COMPLETIONS);
    errno = 0;
    if (!(adapter->context = urma_create_context(place.device, place.index)))
        return fail_in_urma(error, "urma_create_context", errno);
    struct ubt_device_facts *facts = &adapter->base.facts;
    *facts = (struct ubt_device_facts){.address = place.eid,
                                       .simulated = strcmp(place.name, SOFT_DEVICE) == 0,
                                       .datapath = UBT_DATAPATH_URMA,
                                       .is_bonding = is_bonding_device(place.name),
                                       .echo_responder = echo.responder};
    snprintf(facts->name, sizeof facts->name, "%s", place.name);
    read_capabilities(&adapter->attributes, facts);
    return create_jfc(adapter, error);
}

static void close_device(struct ubt_device *base)
{
    struct urma_adapter *adapter = (struct urma_adapter *)base;
    delete_jfc(adapter);
    if (adapter->context)
        urma_delete_context(adapter->context);
    if (adapter->began_liburma)
        urma_uninit();
    free(adapter->early.data);
    free(adapter);
}

static int64_t now(struct ubt_device *base)
{
    (void)base;
    return clock_ns(CLOCK_MONOTONIC);
}

/* Another context, with its own completion queue. */
static struct ubt_device *open_sibling(struct ubt_device *base, unsigned most,
                                       struct ubt_error *error)
{
    (void)most;
    const struct urma_adapter *adapter = (const struct urma_adapter *)base;
    return ubt_open_urma_device(
        &(struct ubt_device_options){.device = base->facts.name,
                                     .eid = address_text(&base->facts.address).text,
                                     .sleeps = adapter->sleeps},
        error);
}

struct ubt_device *ubt_open_urma_device(const struct ubt_device_options *options,
                                        struct ubt_error *error)
{
    static const struct device_ops ops = {.close = close_device,
                                          .now = now,
                                          .poll = poll_device,
                                          .open_queue = open_queue,
                                          .connect = connect_queue,
                                          .close_queue = close_queue,
                                          .post = post_work,
                                          .post_receive = post_receive,
                                          .open_sibling = open_sibling,
                                          .largest_work = largest_work,
                                          .bonding = query_bonding};
    struct urma_adapter *adapter = calloc(1, sizeof *adapter);
    int began = adapter ? begin_liburma(error) : ubt_fail_memory(error);
    if (!adapter)
        return NULL;
    adapter->base.ops = &ops;
    adapter->began_liburma = began > 0;
    adapter->sleeps = options->sleeps;
    if (began >= 0 && set_up(adapter, options, error) == 0)
        return &adapter->base;
    close_device(&adapter->base);
    return NULL;
}
