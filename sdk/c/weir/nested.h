// How lists and optional values are read, written and kept, given the type inside them.

#ifndef WEIR_NESTED_H
#define WEIR_NESTED_H

#include "scalars.h"

WEIR_INLINE void weir_read_items(const weir_type *item, void *list, const weir_column *columns, int at, size_t row,
                                 weir_arena *arena) {
    size_t start = weir_index(columns[at].offsets.data, row);
    size_t length = weir_index(columns[at].offsets.data, row + 1) - start;
    uint8_t *items = weir_take(arena, length, item->size);
    for (size_t next = 0; next < length; next++) {
        item->read(items + next * item->size, columns, at + 1, start + next, arena);
    }
    memcpy(list, &(weir_bytes){items, length}, sizeof(weir_bytes));
}

WEIR_INLINE void weir_write_items(const weir_type *item, const void *list, weir_writer *out, int at, size_t row) {
    weir_bytes items = weir_span_at(list);
    size_t start = weir_set_span(out, at, row, items.length);
    for (size_t next = 0; next < items.length; next++) {
        item->write(items.data + next * item->size, out, at + 1, start + next);
    }
}

WEIR_INLINE bool weir_keep_items(const weir_type *item, void *list, const void *before, weir_arena *arena) {
    uint8_t *items = weir_move_span(list, before, item->size, arena);
    weir_bytes old = weir_span_at(before);
    for (size_t next = 0; items != NULL && next < weir_span_at(list).length; next++) {
        item->keep(items + next * item->size, next < old.length ? old.data + next * item->size : NULL, arena);
    }
    return items != NULL;
}

// An optional starts with its `present`, and has its value at `offset`.

/// The value of an optional, or `NULL` if there is neither.
WEIR_INLINE const void *weir_value_in(const void *optional, size_t offset) {
    return optional != NULL && *(const bool *)optional ? (const char *)optional + offset : NULL;
}

WEIR_INLINE void weir_read_maybe(const weir_type *inner, size_t offset, void *optional, const weir_column *columns,
                                 int at, size_t row, weir_arena *arena) {
    bool present = columns[at].validity.length == 0 || weir_bit(columns[at].validity.data, row);
    *(bool *)optional = present;
    if (present) {
        inner->read((char *)optional + offset, columns, at, row, arena);
    } else {
        memset((char *)optional + offset, 0, inner->size);
    }
}

WEIR_INLINE void weir_write_maybe(const weir_type *inner, size_t offset, const void *optional, weir_writer *out, int at,
                                  size_t row) {
    const void *value = weir_value_in(optional, offset);
    weir_set_bit(&out->columns[at].validity, row, value != NULL);
    inner->write(value, out, at, row);
}

WEIR_INLINE bool weir_keep_maybe(const weir_type *inner, size_t offset, void *optional, const void *before,
                                 weir_arena *arena) {
    if (!*(bool *)optional) {
        // What a null still points to is not kept, so it must not be found there later.
        memset((char *)optional + offset, 0, inner->size);
        return false;
    }
    return inner->keep((char *)optional + offset, weir_value_in(before, offset), arena);
}

/// A test's list of emitted values with a copy of one more. `list` is a pointer and a length.
WEIR_INLINE void weir_collect(const weir_type *item, void *list, const void *value) {
    weir_bytes items = weir_span_at(list);
    // It has room for the next power of two.
    if ((items.length & (items.length - 1)) == 0) {
        uint8_t *larger = weir_alloc(2 * items.length + 1, item->size);
        items.data = items.length > 0 ? memcpy(larger, items.data, items.length * item->size) : larger;
    }
    item->keep(memcpy((uint8_t *)items.data + items.length++ * item->size, value, item->size), NULL, &weir_scratch);
    memcpy(list, &items, sizeof items);
}

#endif
