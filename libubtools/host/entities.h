/* What sysfs shows of a host's UB bus. */
#ifndef UBTOOLS_HOST_ENTITIES_H
#define UBTOOLS_HOST_ENTITIES_H

#include "host/sysfs.h"

/* Adds a node for each entity, and for each neighbour beyond a boundary port that is known. */
int scan_entities(struct host *host, struct ubt_fabric *fabric, struct ubt_error *error);
int scan_instances(struct host *host, struct ubt_fabric *fabric, struct ubt_error *error);
int change_instance(struct host *host, enum ubt_instance_change change,
                    struct ubt_instance *instance, struct ubt_guid entity, struct ubt_error *error);

#endif
