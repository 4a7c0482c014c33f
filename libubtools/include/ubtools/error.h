/* How the library reports failure. It never prints or exits. */
#ifndef UBTOOLS_ERROR_H
#define UBTOOLS_ERROR_H

enum ubt_error_code {
    UBT_OK,
    UBT_ERR_INVALID, /* bad argument or input */
    UBT_ERR_NOT_FOUND,
    UBT_ERR_PERMISSION,
    UBT_ERR_UNSUPPORTED,
    UBT_ERR_TIMEOUT,
    UBT_ERR_LIMIT,
    UBT_ERR_MEMORY,
    UBT_ERR_IO,
};

/* The message may quote the input, so escape it before it reaches a terminal. */
struct ubt_error {
    enum ubt_error_code code;
    char message[512];
};

/* Each fills in error, which may be NULL, and returns -1. */
int ubt_fail(struct ubt_error *error, enum ubt_error_code code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
int ubt_fail_errno(struct ubt_error *error, const char *subject);
int ubt_fail_memory(struct ubt_error *error);

const char *ubt_version(void);

#endif
