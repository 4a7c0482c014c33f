/* The device's attributes, which liburma asks the kernel for and never a provider. */
#include <urma_provider.h>

#include <urma_cmd.h>

enum { PLENTY = 1 << 16, MOST_INLINE = 1024, CTP_PRIORITY = 6, UTP_PRIORITY = 7 };

int urma_ioctl_query_dev_attr(int fd, urma_cmd_query_device_attr_t *query);

int urma_ioctl_query_dev_attr(int fd, urma_cmd_query_device_attr_t *query)
{
    (void)fd;
    urma_device_cap_t *can = &query->out.attr.dev_cap;
    query->out.attr = (urma_device_attr_t){.reserved_jetty_id_max = 1023};
    can->max_jfc = can->max_jfs = can->max_jfr = can->max_jetty = PLENTY;
    can->max_jfs_depth = can->max_jfr_depth = PLENTY;
    can->max_jfc_depth = 16 * PLENTY;
    can->max_jfs_inline_len = MOST_INLINE;
    can->max_jfs_sge = can->max_jfs_rsge = can->max_jfr_sge = can->max_eid_cnt = 1;
    can->max_msg_size = can->max_read_size = can->max_write_size = 1U << 31;
    can->max_cas_size = can->max_swap_size = can->max_fetch_and_add_size =
        can->max_fetch_and_sub_size = 8;
    can->max_fetch_and_and_size = can->max_fetch_and_or_size = can->max_fetch_and_xor_size = 8;
    can->atomic_feat = (urma_atomic_feature_t){.bs = {1, 1, 1, 1, 1, 1, 1}};
    can->trans_mode = URMA_TM_RM | URMA_TM_RC | URMA_TM_UM;
    can->page_size_cap = 4096;
    can->feature.bs.selective_retrans = 1;
#ifdef HAVE_URMA_PRIORITIES
    can->feature.bs.ctp_en = 1;
    can->rm_tp_cap = can->rc_tp_cap = (urma_tp_type_cap_t){.bs = {.rtp = 1, .ctp = 1}};
    can->um_tp_cap = (urma_tp_type_cap_t){.bs = {.ctp = 1, .utp = 1}};
    for (size_t i = 0; i < URMA_MAX_PRIORITY_CNT; i++)
        can->priority_info[i].tp_type.value = 1U << (i == CTP_PRIORITY   ? URMA_CTP
                                                     : i == UTP_PRIORITY ? URMA_UTP
                                                                         : URMA_RTP);
#endif
    return 0;
}
