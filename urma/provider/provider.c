/* The provider's entry: liburma loads it, and its contexts share one adapter. */
#include "urma/provider/provider.h"

#include <ubtools/parse.h>

#include "datapath/soft_device.h"

#include <stdio.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct adapter *adapter;
static unsigned contexts;
static urma_ops_t ops = {SOFT_PROVIDER};

/* liburma has no way to pass on a reason, so it goes to stderr. */
static struct adapter *open_adapter(void)
{
    const char *address_text = getenv(SOFT_ADDRESS_VARIABLE);
    const char *port_text = getenv(SOFT_PORT_VARIABLE);
    struct ubt_error error = {.message = "run the program under 'soft-ub exec'"};
    struct ubt_address address;
    uint64_t port;
    struct adapter *opened = address_text && port_text &&
                                     ubt_parse_address(address_text, &address) &&
                                     ubt_parse_number(port_text, &port)
                                 ? adapter_open(&address, (uint16_t)port, &error)
                                 : NULL;
    if (!opened) {
        fprintf(stderr, "soft-ub: %s\n", error.message);
        errno = EADDRNOTAVAIL;
    }
    return opened;
}

static void release_adapter(void)
{
    pthread_mutex_lock(&lock);
    if (!--contexts && adapter) {
        adapter_close(adapter);
        adapter = NULL;
    }
    pthread_mutex_unlock(&lock);
}

static urma_context_t *create_context(urma_device_t *device, uint32_t eid_index, int fd)
{
    pthread_mutex_lock(&lock);
    adapter = adapter ? adapter : open_adapter();
    contexts++;
    urma_context_t *context =
        adapter ? NEW(struct context,
                      {device, &ops, fd, -1, PTHREAD_MUTEX_INITIALIZER, .eid_index = eid_index},
                      adapter)
                : NULL;
    pthread_mutex_unlock(&lock);
    if (!context)
        release_adapter();
    return context;
}

static urma_status_t delete_context(urma_context_t *context)
{
    free(context);
    release_adapter();
    return URMA_SUCCESS;
}

static urma_status_t init(urma_init_attr_t *attributes)
{
    (void)attributes;
    add_queue_ops(&ops);
    add_completion_ops(&ops);
    add_memory_ops(&ops);
    add_work_ops(&ops);
    return URMA_SUCCESS;
}

static urma_status_t uninit(void)
{
    return URMA_SUCCESS;
}

static urma_provider_ops_t provider = {
    SOFT_PROVIDER,    {1, URMA_TRANSPORT_UB},           .init = init,
    .uninit = uninit, .create_context = create_context, .delete_context = delete_context};

__attribute__((constructor)) static void enter(void)
{
    urma_register_provider_ops(&provider);
}

__attribute__((destructor)) static void leave(void)
{
    urma_unregister_provider_ops(&provider);
}
