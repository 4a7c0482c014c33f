/* The library's own view of the tables. */
#ifndef UBTOOLS_WIRE_TABLES_H
#define UBTOOLS_WIRE_TABLES_H

#include <ubtools/field.h>

/* Each field's index in ubt_fields(). A header's rows step back so as to take no index. */
enum field_index {
#define UBT_HEADER(header, ...) FIRST_OF_##header, BEFORE_##header = FIRST_OF_##header - 1,
#define UBT_FIELD(header, field, ...) INDEX_##header##_##field,
#define UBT_RESERVED UBT_FIELD
#define UBT_DERIVED UBT_FIELD
#include <ubtools/tables/headers.def>
    FIELD_COUNT
};

enum { FIRST_MARK = INDEX_analysis_copy };

/* Gives a packet a field of analysis.def. */
void annotate(struct ubt_packet *packet, enum field_index field, uint64_t value);
void annotate_text(struct ubt_packet *packet, enum field_index field, const char *text);

bool read_derived_field(const struct ubt_packet *packet, const struct ubt_layer *layer,
                        enum field_index index, struct ubt_value *value);

/* "1,5" */
void text_path(struct ubt_text *text, const uint8_t *path, unsigned type, unsigned hops);
/* "8,10-24" */
void text_sack_ranges(struct ubt_text *text, const struct ubt_packet *packet);

#endif
