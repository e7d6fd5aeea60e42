// Calls functions natively as the host would, with batches made of plain arrays.

#ifndef HARNESS_H
#define HARNESS_H

#include <assert.h>
#include <stdlib.h>
#include <weir.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))

/// A batch of the values that follow their type.
#define BATCH(Type, ...) batch_of(WEIR_TYPE(Type), (const Type[]){__VA_ARGS__}, LENGTH(((const Type[]){__VA_ARGS__})))

/// A list of `u32`.
#define INDICES(...) ((weir_bytes){(const uint8_t *)(const uint32_t[]){__VA_ARGS__}, sizeof (uint32_t[]){__VA_ARGS__}})

#define TEXT(literal) {literal, sizeof(literal) - 1}

/// Calls an exported function on a batch, which more fields of a `weir_call` may follow.
#define CALL(name, ...) (*WEIR_OF(function, name).run(&(weir_call){.input = __VA_ARGS__}))

/// One record of an outcome.
#define OUTPUT(Type, outcome, row) (*(const Type *)output_of(WEIR_TYPE(Type), (outcome).records, row))

/// Holds the tests' own batches and values until the program ends.
static weir_arena fixtures;

static inline weir_batch batch_of(const weir_type *type, const void *values, size_t rows) {
    size_t columns = (size_t)type->columns;
    weir_writer out = {.columns = weir_take(&fixtures, columns, sizeof(weir_builder))};
    memset(out.columns, 0, columns * sizeof(weir_builder));
    for (; out.rows < rows; out.rows++) {
        weir_write_row(type, (const char *)values + out.rows * type->size, &out);
    }
    assert(out.fault.problem == NULL);
    return weir_batch_of(type, out, &fixtures);
}

static inline const void *output_of(const weir_type *type, weir_batch records, size_t row) {
    assert(row < records.rows);
    void *value = weir_take(&fixtures, 1, type->size);
    weir_read_row(type, value, records, row, &fixtures);
    return value;
}

static inline bool is_text(weir_string text, const char *expected) {
    return weir_equal(text, weir_text(expected));
}

static inline bool same_bytes(weir_bytes left, weir_bytes right) {
    return left.length == right.length && (left.length == 0 || memcmp(left.data, right.data, left.length) == 0);
}

/// Whether an outcome's failure of that number is of this row, and its message holds this text.
static inline bool failed(weir_outcome outcome, size_t failure, uint32_t row, const char *text) {
    return failure < outcome.failure_count && outcome.failures[failure].row == row &&
           strstr(weir_c_string(outcome.failures[failure].error.message), text) != NULL;
}

#endif
