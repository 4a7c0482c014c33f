/* Name maps: a CSV of GUID and name, or the rank table of a job on Ascend NPUs. */
#ifndef UBTOOLS_NAMES_H
#define UBTOOLS_NAMES_H

#include <ubtools/decode.h>
#include <ubtools/fabric.h>

UBT_BEGIN_DECLS

enum { UBT_MAX_RANKS = 65536, UBT_RANK_TEXT = 112 };

struct ubt_names;

/*
 * Reads a name map, whose kind its content tells. Time and memory grow with the file, which is read
 * once and so may be a pipe. Free the result with ubt_names_free().
 */
struct ubt_names *ubt_names_load(const char *path, struct ubt_error *error);
/* The same, told which column of a spreadsheet is which, as by ubt_source_options.columns. */
struct ubt_names *ubt_names_load_columns(const char *path, const char *columns,
                                         struct ubt_error *error);
void ubt_names_free(struct ubt_names *names);

/*
 * Gives a fabric's nodes their names and places, or their ranks and local ids. A node is found in a
 * rank table by an EID or an address, else by its host and device number.
 */
int ubt_name_nodes(const struct ubt_names *names, struct ubt_fabric *fabric,
                   struct ubt_error *error);

/* What a rank table knows of an NPU. A number may be UBT_UNKNOWN. */
struct ubt_rank_entry {
    int32_t rank; /* unknown if several ranks share the NPU */
    int32_t device_id, local_id;
    const char *server; /* or NULL; the name map owns it */
    char port[8];       /* DIE/PORT if the address is one port's, else empty */
};

/*
 * Finds who has an IP address or an EID, which is given as an IPv6 address. An EID of 20 bits has
 * zeros before it. Returns false if no NPU has it, or several. It takes logarithmic time.
 */
bool ubt_find_rank(const struct ubt_names *names, const struct ubt_address *address,
                   struct ubt_rank_entry *found);
/* "node7-npu3". The table's text is not escaped. */
void ubt_text_npu(struct ubt_text *text, const struct ubt_rank_entry *rank);
/* "rank19@node7-npu3" */
void ubt_text_rank(struct ubt_text *text, const struct ubt_rank_entry *rank);

/* A packet's source or destination EID in that form. Its family is UBT_NO_ADDRESS without one. */
struct ubt_address ubt_packet_eid(const struct ubt_packet *packet, bool of_source);

UBT_END_DECLS

#endif
