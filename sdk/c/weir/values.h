// The values that functions take and give, the memory that they lie in, and errors.

#ifndef WEIR_VALUES_H
#define WEIR_VALUES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/// UTF-8, with no zero at its end. Print it as `printf("%.*s", (int)text.length, text.data)`.
typedef struct {
    const char *data;
    size_t length;
} weir_string;

typedef struct {
    const uint8_t *data;
    size_t length;
} weir_bytes;

/// The text of a JSON value.
typedef weir_string weir_json;

/// Milliseconds since 1970 in UTC.
typedef int64_t weir_timestamp;

/// Which of a step's subtasks a function runs in. They count from 0.
typedef struct {
    uint32_t index;
    uint32_t count;
} weir_subtask;

/// The config of a function that has an `open` but no settings.
typedef struct {
    char unused;
} weir_no_config;

/// Zeroed memory for `count` items, never `NULL`. It lasts until Weir has copied the result for the current record.
/// What `open` takes lasts as long as the instance.
void *weir_alloc(size_t count, size_t size) __attribute__((malloc, returns_nonnull));

/// The text of a C string, which is not copied.
static inline weir_string weir_text(const char *text) {
    return (weir_string){text, strlen(text)};
}

static inline bool weir_equal(weir_string left, weir_string right) {
    return left.length == right.length && (left.length == 0 || memcmp(left.data, right.data, left.length) == 0);
}

/// A copy with a zero at its end, in memory from `weir_alloc`.
char *weir_c_string(weir_string text);

/// One text after the other, in memory from `weir_alloc`.
weir_string weir_concat(weir_string left, weir_string right);

/// What `printf` would print, in memory from `weir_alloc`.
weir_string weir_format(const char *format, ...) __attribute__((format(printf, 1, 2)));

typedef struct {
    const char *message;
    /// Whether the fault lies outside the record, which is therefore never set aside.
    bool temporary;
    const char *file;
    int line;
    const char *function;
} weir_error;

/// What every function returns: `WEIR_OK`, or an error in memory from `weir_alloc`.
typedef const weir_error *weir_status;

#define WEIR_OK ((weir_status)NULL)

/// An error to return, with a message as for `printf`. It knows the file and the line that made it.
#define weir_fail(...) weir_error_at(false, __FILE__, __LINE__, __func__, __VA_ARGS__)

/// The same for a fault that is not the record's own. The job restarts.
#define weir_fail_temporarily(...) weir_error_at(true, __FILE__, __LINE__, __func__, __VA_ARGS__)

weir_status weir_error_at(bool temporary, const char *file, int line, const char *function, const char *format, ...)
    __attribute__((format(printf, 5, 6), warn_unused_result, returns_nonnull, cold));

#endif
