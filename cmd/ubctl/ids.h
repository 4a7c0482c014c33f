/* Vendor, device and class names from a ub.ids file. */
#ifndef UBCTL_IDS_H
#define UBCTL_IDS_H

#include <ubtools/fabric.h>

#include "base/json.h"

#include <glib.h>

/* `path` NULL takes the host's, if it has one. Complains, and returns NULL, if a given one fails.
 */
GHashTable *load_ids(const char *path);
void put_product(json_object *object, GHashTable *ids, const struct ubt_node *node);

#endif
