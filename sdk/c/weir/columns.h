// Columns as `wit/functions.wit` lays them out, and what a type must be able to do with them.

#ifndef WEIR_COLUMNS_H
#define WEIR_COLUMNS_H

#include "memory.h"

typedef struct {
    weir_bytes validity, offsets, values;
} weir_column;

typedef struct {
    uint32_t rows;
    const weir_column *columns;
    size_t length;
} weir_batch;

/// A column in the making. It has no length: each row is written at its number, so to take rows back is to forget them.
typedef struct {
    weir_buffer validity, offsets, values;
} weir_builder;

/// A line of the user's code.
typedef struct {
    const char *file;
    int line;
    const char *function;
} weir_place;

/// A value that does not fit its type.
typedef struct {
    /// `NULL` if there is none.
    const char *problem;
    int column;
    weir_place place;
} weir_fault;

/// A batch in the making.
typedef struct {
    weir_builder *columns;
    size_t rows;
    /// About how large it is.
    size_t bytes;
    /// What gave the row that is being written: a `weir_emit`, or else the macro that exports the function.
    weir_place place;
    /// That of the current record.
    weir_fault fault;
} weir_writer;

/// As the contract numbers them, and one that it has no number for.
typedef enum {
    WEIR_TYPE_BOOL,
    WEIR_TYPE_INT32,
    WEIR_TYPE_INT64,
    WEIR_TYPE_FLOAT64,
    WEIR_TYPE_STRING,
    WEIR_TYPE_BYTES,
    WEIR_TYPE_TIMESTAMP,
    WEIR_TYPE_JSON,
    WEIR_TYPE_LIST,
    WEIR_TYPE_STRUCT,
    WEIR_TYPE_OPTIONAL,
} weir_type_kind;

/// A field of a struct, the item of a list, or the value of an optional.
typedef struct {
    const char *name;
    const struct weir_type *type;
} weir_member;

/// Every type is a constant, so the compiler sees through these pointers. `at` is a value's first column.
typedef struct weir_type {
    weir_type_kind kind;
    size_t size;
    int columns;
    const weir_member *members;
    size_t member_count;
    /// Text points into the columns, and lists go into `arena`.
    void (*read)(void *value, const weir_column *columns, int at, size_t row, weir_arena *arena);
    /// A `value` of `NULL` holds the place of a null row.
    void (*write)(const void *value, weir_writer *out, int at, size_t row);
    /// Moves what a value points to into `arena`, apart from what it shares with `before`, which may be `NULL`. Says
    /// whether there was any.
    bool (*keep)(void *value, const void *before, weir_arena *arena);
} weir_type;

/// A batch has columns for a record's fields, but none for the record itself, which never touches its own.
WEIR_INLINE int weir_first_column(const weir_type *type) {
    return type->kind == WEIR_TYPE_STRUCT ? -1 : 0;
}

WEIR_INLINE void weir_read_row(const weir_type *type, void *value, weir_batch batch, size_t row, weir_arena *arena) {
    type->read(value, batch.columns, weir_first_column(type), row, arena);
}

/// Writes the row after the last, but does not count it.
WEIR_INLINE void weir_write_row(const weir_type *type, const void *value, weir_writer *out) {
    type->write(value, out, weir_first_column(type), out->rows);
}

WEIR_INLINE uint32_t weir_index(const uint8_t *indices, size_t row) {
    uint32_t index = 0;
    memcpy(&index, indices + row * sizeof index, sizeof index);
    return index;
}

WEIR_INLINE void weir_set_index(weir_buffer *indices, size_t row, size_t value) {
    uint32_t index = (uint32_t)value;
    memcpy(weir_reserve(indices, (row + 1) * sizeof index) + row * sizeof index, &index, sizeof index);
}

WEIR_INLINE bool weir_bit(const uint8_t *bitmap, size_t row) {
    return (bitmap[row / 8] >> (row % 8) & 1) != 0;
}

WEIR_INLINE void weir_set_bit(weir_buffer *bitmap, size_t row, bool bit) {
    uint8_t *byte = weir_reserve(bitmap, row / 8 + 1) + row / 8;
    *byte = (uint8_t)((*byte & ~(1U << (row % 8))) | (unsigned)bit << (row % 8));
}

/// Gives a row of text, bytes or lists its length, and returns where it starts.
WEIR_INLINE size_t weir_set_span(weir_writer *out, int at, size_t row, size_t length) {
    weir_buffer *offsets = &out->columns[at].offsets;
    uint8_t *bounds = weir_reserve(offsets, (row + 2) * sizeof(uint32_t)) + row * sizeof(uint32_t);
    uint32_t start = weir_index(bounds, 0);
    uint32_t end = start + (uint32_t)length;
    memcpy(bounds + sizeof start, &end, sizeof end);
    out->bytes += sizeof end;
    return start;
}

typedef struct {
    weir_string name;
    uint8_t kind;
    bool optional;
    uint32_t children;
} weir_field;

typedef struct {
    bool bare;
    const weir_field *fields;
    size_t length;
} weir_shape;

/// A type's fields, flattened, in `arena`. A `type` of `NULL` has none.
weir_shape weir_shape_of(const weir_type *type, weir_arena *arena);

/// The rows that have been written, as a batch whose list of columns lies in `arena`.
weir_batch weir_batch_of(const weir_type *type, weir_writer written, weir_arena *arena);

/// The error for a fault, which names the field.
weir_status weir_error_of(const weir_type *type, weir_fault fault) __attribute__((returns_nonnull, cold));

#endif
