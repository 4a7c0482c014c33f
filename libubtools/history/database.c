#include "history/database.h"

#include "base/on_demand.h"

#include <sqlite3.h>
#include <stdarg.h>
#include <stdlib.h>

/* clang-format off */
#define SQLITE_FUNCTIONS(X) \
    X(open_v2) X(close) X(busy_timeout) X(exec) X(errmsg) X(last_insert_rowid) \
    X(prepare_v2) X(reset) X(finalize) X(step) \
    X(bind_int64) X(bind_text) X(bind_blob64) \
    X(column_int64) X(column_text) X(column_blob) X(column_bytes)
/* clang-format on */

enum { MOST_STATEMENTS = 64 };

struct database {
#define DECLARE(name) __typeof__(sqlite3_##name) *(name);
    SQLITE_FUNCTIONS(DECLARE)
    sqlite3 *connection;
    struct {
        const char *sql;
        sqlite3_stmt *statement;
    } prepared[MOST_STATEMENTS];
    size_t prepared_count;
    struct ubt_error failure;
    bool is_damaged;
    char name[]; /* for messages */
};

bool has_failed(const struct database *database)
{
    return database->failure.code != UBT_OK;
}

bool is_damaged(const struct database *database)
{
    return database->is_damaged;
}

void fail_for_memory(struct database *database)
{
    if (!has_failed(database))
        ubt_fail_memory(&database->failure);
}

void fail_as_damaged(struct database *database)
{
    if (has_failed(database))
        return;
    database->is_damaged = true;
    ubt_fail(&database->failure, UBT_ERR_INVALID, "%s is damaged", database->name);
}

static void check(struct database *database, int result)
{
    enum ubt_error_code code = UBT_ERR_IO;
    if (has_failed(database))
        return;
    switch (result) {
    case SQLITE_OK:
    case SQLITE_ROW:
    case SQLITE_DONE:
        return;
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
        fail_as_damaged(database);
        return;
    case SQLITE_BUSY:
        code = UBT_ERR_TIMEOUT;
        break;
    case SQLITE_READONLY:
    case SQLITE_PERM:
        code = UBT_ERR_PERMISSION;
        break;
    default:
        break;
    }
    ubt_fail(&database->failure, code, "%s: %s", database->name,
             database->errmsg(database->connection));
}

struct database *open_database(const char *path, bool may_create, struct ubt_error *error)
{
    void *library = load_library("libsqlite3.so.0", error);
    if (!library)
        return NULL;
    const char *name = path ? path : ":memory:";
    struct database *database = calloc(1, sizeof *database + strlen(name) + 1);
    if (!database) {
        ubt_fail_memory(error);
        return NULL;
    }
    memcpy(database->name, name, strlen(name) + 1);
#define LOAD(name) database->name = IN_LIBRARY(library, sqlite3_##name);
    SQLITE_FUNCTIONS(LOAD)
    /* A file that may not be written is opened for reading. */
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | (may_create ? SQLITE_OPEN_CREATE : 0);
    check(database, database->open_v2(name, &database->connection, flags, NULL));
    if (has_failed(database)) {
        ubt_fail(error, database->failure.code, "%s", database->failure.message);
        close_database(database);
        return NULL;
    }
    database->busy_timeout(database->connection, LOCK_WAIT_NS / NS_PER_MS);
    return database;
}

void close_database(struct database *database)
{
    if (!database)
        return;
    for (size_t i = 0; i < database->prepared_count; i++)
        database->finalize(database->prepared[i].statement);
    database->close(database->connection);
    free(database);
}

void run_script(struct database *database, const char *sql)
{
    if (!has_failed(database))
        check(database, database->exec(database->connection, sql, NULL, NULL, NULL));
}

void begin_reading(struct database *database)
{
    run_script(database, "BEGIN");
}

void begin_writing(struct database *database)
{
    run_script(database, "BEGIN IMMEDIATE");
}

int end_transaction(struct database *database, struct ubt_error *error)
{
    for (size_t i = 0; i < database->prepared_count; i++)
        database->reset(database->prepared[i].statement);
    run_script(database, "COMMIT");
    if (!has_failed(database))
        return 0;
    database->exec(database->connection, "ROLLBACK", NULL, NULL, NULL);
    ubt_fail(error, database->failure.code, "%s", database->failure.message);
    database->failure.code = UBT_OK;
    return -1;
}

static sqlite3_stmt *prepare(struct database *database, const char *sql)
{
    for (size_t i = 0; i < database->prepared_count; i++) {
        if (database->prepared[i].sql == sql) {
            database->reset(database->prepared[i].statement);
            return database->prepared[i].statement;
        }
    }
    sqlite3_stmt *statement = NULL;
    if (database->prepared_count == MOST_STATEMENTS) {
        fail_for_memory(database);
        return NULL;
    }
    int result = database->prepare_v2(database->connection, sql, -1, &statement, NULL);
    /* Our statements are sound, so a table or a column is gone. */
    check(database, result == SQLITE_ERROR ? SQLITE_CORRUPT : result);
    if (statement) {
        database->prepared[database->prepared_count].sql = sql;
        database->prepared[database->prepared_count++].statement = statement;
    }
    return statement;
}

sqlite3_stmt *query(struct database *database, const char *sql, const char *types, ...)
{
    sqlite3_stmt *statement = has_failed(database) ? NULL : prepare(database, sql);
    va_list values;
    va_start(values, types);
    for (int i = 0; statement && types[i]; i++) {
        int result;
        if (types[i] == 'i') {
            result = database->bind_int64(statement, i + 1, va_arg(values, int64_t));
        } else if (types[i] == 't') {
            result = database->bind_text(statement, i + 1, va_arg(values, const char *), -1, NULL);
        } else {
            const void *bytes = va_arg(values, const void *);
            result = database->bind_blob64(statement, i + 1, bytes, va_arg(values, size_t), NULL);
        }
        check(database, result);
    }
    va_end(values);
    return statement;
}

bool fetch_row(struct database *database, sqlite3_stmt *rows)
{
    if (has_failed(database))
        return false;
    int result = database->step(rows);
    check(database, result);
    return result == SQLITE_ROW;
}

int64_t last_row_id(const struct database *database)
{
    return database->last_insert_rowid(database->connection);
}

int64_t only_number(struct database *database, sqlite3_stmt *rows)
{
    return fetch_row(database, rows) ? number_at(database, rows, 0) : 0;
}

int64_t number_at(const struct database *database, sqlite3_stmt *row, int column)
{
    return database->column_int64(row, column);
}

const char *text_at(const struct database *database, sqlite3_stmt *row, int column)
{
    const char *text = (const char *)database->column_text(row, column);
    return text ? text : "";
}

const uint8_t *bytes_at(const struct database *database, sqlite3_stmt *row, int column,
                        size_t *size)
{
    const uint8_t *bytes = database->column_blob(row, column);
    *size = bytes ? (size_t)database->column_bytes(row, column) : 0;
    return bytes;
}
