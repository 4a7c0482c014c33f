/* The register writes that take links down. */
#include <ubtools/impact.h>

#include "base/util.h"

/* Each slot has its own copy of the hot plug registers, this many bytes after the last. */
enum { SLOT_BYTES = 64 };

static bool sets_field(const struct ubt_config_change *change, uint64_t base, unsigned place)
{
    return change->address == base + UBT_REG_OFFSET(place) &&
           change->value & change->mask & ubt_reg_mask(place);
}

static bool powers_port_off(const struct ubt_config_reader *reader,
                            const struct ubt_config_change *change, unsigned port)
{
    const unsigned power = UBT_REG_shp_pw_ctrl_slot_power;
    if (change->address / UBT_SLICE_BYTES != UBT_SLICE_OF_shp ||
        change->address % SLOT_BYTES != UBT_REG_OFFSET(power) % SLOT_BYTES ||
        !(change->mask & ~change->value & ubt_reg_mask(power)))
        return false;
    struct ubt_span span = {.address = change->address - UBT_REG_OFFSET(power) +
                                       UBT_REG_OFFSET(UBT_REG_shp_slot_port_start_port_index),
                            .dwords = 1};
    int64_t ports = UBT_UNKNOWN;
    if (reader->read(reader, &span, 1, &ports, NULL) < 0 || ports < 0)
        return true;
    return port >= ubt_reg_get(ports, UBT_REG_shp_slot_port_start_port_index) &&
           port <= ubt_reg_get(ports, UBT_REG_shp_slot_port_end_port_index);
}

bool ubt_change_interrupts(const struct ubt_config_reader *reader,
                           const struct ubt_config_change *change, unsigned port)
{
    static const unsigned of_port[] = {
        UBT_REG_port_port_rst_port_reset,
        UBT_REG_link_phy_link_ctrl1_retrain_link,
        UBT_REG_link_phy_link_ctrl2_perform_equalization,
        UBT_REG_link_phy_link_ctrl2_link_disable,
    };
    for (size_t i = 0; i < COUNT_OF(of_port); i++)
        if (sets_field(change, ubt_port_base(port), of_port[i]))
            return true;
    return sets_field(change, 0, UBT_REG_cfg0_dev_rst_dev_rst) ||
           powers_port_off(reader, change, port);
}
