/*
 * Statements on an SQLite database. The library is loaded when a database is opened. The first
 * failure is remembered, and later statements do nothing until the transaction ends.
 */
#ifndef UBTOOLS_HISTORY_DATABASE_H
#define UBTOOLS_HISTORY_DATABASE_H

#include <ubtools/error.h>

#include "base/util.h"

#include <stdbool.h>

#define LOCK_WAIT_NS (10 * NS_PER_S)

struct database;
struct sqlite3_stmt;

/* With a NULL path it lives in memory. */
struct database *open_database(const char *path, bool may_create, struct ubt_error *error);
void close_database(struct database *database);

void begin_reading(struct database *database);
void begin_writing(struct database *database);
/* Commits, or else takes back all that was done and passes on the first failure. */
int end_transaction(struct database *database, struct ubt_error *error);

bool has_failed(const struct database *database);
void fail_for_memory(struct database *database);
/* What a row holds cannot be true. */
void fail_as_damaged(struct database *database);
bool is_damaged(const struct database *database);

void run_script(struct database *database, const char *sql);
/*
 * Starts a statement, which is known by the address of `sql` and ends its own earlier run. Each
 * letter of `types` takes a parameter: i an int64_t, t a text or NULL, b bytes and their size_t.
 * Texts and bytes must last until the last row is read.
 */
struct sqlite3_stmt *query(struct database *database, const char *sql, const char *types, ...);
bool fetch_row(struct database *database, struct sqlite3_stmt *rows);
#define EXECUTE(database, ...) ((void)fetch_row(database, query(database, __VA_ARGS__)))
int64_t last_row_id(const struct database *database);
/* The first column of the first row, or 0. */
int64_t only_number(struct database *database, struct sqlite3_stmt *rows);

/* Texts and bytes last until the next row. A text is never NULL. */
int64_t number_at(const struct database *database, struct sqlite3_stmt *row, int column);
const char *text_at(const struct database *database, struct sqlite3_stmt *row, int column);
const uint8_t *bytes_at(const struct database *database, struct sqlite3_stmt *row, int column,
                        size_t *size);

#endif
