/* A bonding device joins the ports of two I/O dies. Its mode says which of them carry data. */
#include "urma/module/module.h"

#include "base/util.h"

#ifdef HAVE_URMA_BONDING

#include <urma_ubagg.h>

/* A member's index: first each die's primary EID, then the ports of each die. */
enum { DIES = 2, PORTS_OF_A_DIE = 9 };

int set_bonding_mode(struct urma_adapter *adapter, bool balances, struct ubt_error *error)
{
    /* A new context is standalone, at the level of ports. The level of dies would need CTP. */
    bondp_set_bonding_mode_in_t mode = {.bonding_mode = balances ? BONDP_BONDING_MODE_BALANCE
                                                                 : BONDP_BONDING_MODE_STANDALONE,
                                        .bonding_level = BONDP_BONDING_LEVEL_PORT};
    urma_user_ctl_in_t in = {
        .addr = (uintptr_t)&mode, .len = sizeof mode, .opcode = BONDP_USER_CTL_SET_BONDING_MODE};
    if (balances == adapter->balances && adapter->jfc)
        return 0;
    if (adapter->open_queues)
        return ubt_fail(error, UBT_ERR_INVALID,
                        "a bonding device sprays for all its queues or for none");
    /* liburma refuses while the context has any object. */
    delete_jfc(adapter);
    int status = urma_user_ctl(adapter->context, &in, &(urma_user_ctl_out_t){0});
    if (!status)
        adapter->balances = balances;
    if (create_jfc(adapter, error) < 0)
        return -1;
    return status ? fail_in_urma(error, "setting the bonding mode", status) : 0;
}

void query_bonding(const struct ubt_queue *base, struct ubt_bonding *bonding)
{
    const struct urma_adapter *adapter = adapter_of(base);
    bondp_query_port_in_t query = {.jetty = ((const struct urma_queue *)base)->jetty};
    bondp_query_port_out_t members = {0};
    urma_user_ctl_in_t in = {
        .addr = (uintptr_t)&query, .len = sizeof query, .opcode = BONDP_USER_CTL_QUERY_PORT};
    urma_user_ctl_out_t out = {.addr = (uintptr_t)&members, .len = sizeof members};
    bonding->balances = adapter->balances;
    if (!adapter->base.facts.is_bonding || urma_user_ctl(adapter->context, &in, &out))
        return;
    for (size_t i = 0; i < MIN(members.active_count, UBT_MOST_BONDED_PORTS); i++) {
        uint32_t index = members.active_indices[i];
        if (index >= DIES)
            bonding->ports[bonding->port_count++] =
                (struct ubt_bonded_port){.die = (uint8_t)((index - DIES) / PORTS_OF_A_DIE),
                                         .port = (uint8_t)((index - DIES) % PORTS_OF_A_DIE)};
    }
}

#else /* An older liburma goes by the jetty's flag multi_path, and does not tell of its ports. */

int set_bonding_mode(struct urma_adapter *adapter, bool balances, struct ubt_error *error)
{
    (void)error;
    adapter->balances = balances;
    return 0;
}

void query_bonding(const struct ubt_queue *base, struct ubt_bonding *bonding)
{
    bonding->balances = adapter_of(base)->balances;
}

#endif
