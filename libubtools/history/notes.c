#include "history/store.h"

void write_note(struct database *database, const char *name, const void *bytes, size_t size)
{
    EXECUTE(database, "REPLACE INTO notes VALUES (?, ?)", "tb", name, bytes, size);
}

const void *read_note(struct database *database, const char *name, size_t *size)
{
    struct sqlite3_stmt *row = query(database, "SELECT bytes FROM notes WHERE name = ?", "t", name);
    *size = 0;
    return fetch_row(database, row) ? bytes_at(database, row, 0, size) : NULL;
}
