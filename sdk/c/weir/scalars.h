// How bools, numbers, text and bytes are read, written and kept.

#ifndef WEIR_SCALARS_H
#define WEIR_SCALARS_H

#include "columns.h"
#include "text.h"

#ifdef __wasm_simd128__
#include <wasm_simd128.h>
#endif

WEIR_INLINE bool weir_keep_nothing(void *value, const void *before, weir_arena *arena) {
    (void)value, (void)before, (void)arena;
    return false;
}

WEIR_INLINE void weir_read_flag(void *value, const weir_column *columns, int at, size_t row, weir_arena *arena) {
    (void)arena;
    *(bool *)value = weir_bit(columns[at].values.data, row);
}

WEIR_INLINE void weir_write_flag(const void *value, weir_writer *out, int at, size_t row) {
    weir_set_bit(&out->columns[at].values, row, value != NULL && *(const bool *)value);
    out->bytes++;
}

#define WEIR_NUMBERS_(size)                                                                         \
    WEIR_INLINE void weir_read_##size(void *value, const weir_column *columns, int at, size_t row,  \
                                      weir_arena *arena) {                                          \
        (void)arena;                                                                                \
        memcpy(value, columns[at].values.data + row * (size), size);                                \
    }                                                                                               \
    WEIR_INLINE void weir_write_##size(const void *value, weir_writer *out, int at, size_t row) {   \
        uint8_t *place = weir_reserve(&out->columns[at].values, (row + 1) * (size)) + row * (size); \
        memcpy(place, value != NULL ? value : &(const int64_t){0}, size);                           \
        out->bytes += (size);                                                                       \
    }
WEIR_NUMBERS_(4)
WEIR_NUMBERS_(8)

// Text, bytes and lists are each a pointer and a length. They are moved with `memcpy`, which may alias any of them.
WEIR_INLINE weir_bytes weir_span_at(const void *value) {
    weir_bytes span = {0};
    if (value != NULL) {
        memcpy(&span, value, sizeof span);
    }
    return span;
}

WEIR_INLINE void weir_read_span(void *value, const weir_column *columns, int at, size_t row, weir_arena *arena) {
    (void)arena;
    size_t start = weir_index(columns[at].offsets.data, row);
    weir_bytes span = {columns[at].values.data + start, weir_index(columns[at].offsets.data, row + 1) - start};
    memcpy(value, &span, sizeof span);
}

/// Moves the items of a span into `arena` and returns them, unless it is the same as `before`.
WEIR_INLINE uint8_t *weir_move_span(void *value, const void *before, size_t item_size, weir_arena *arena) {
    weir_bytes span = weir_span_at(value);
    weir_bytes old = weir_span_at(before);
    if (before != NULL && span.data == old.data && span.length == old.length) {
        return NULL;
    }
    uint8_t *items = weir_take(arena, span.length, item_size);
    span.data = span.length > 0 ? memcpy(items, span.data, span.length * item_size) : items;
    memcpy(value, &span, sizeof span);
    return items;
}

WEIR_INLINE bool weir_keep_span(void *value, const void *before, weir_arena *arena) {
    return weir_move_span(value, before, 1, arena) != NULL;
}

/// Returns true only for bytes that it has seen to be ASCII.
WEIR_INLINE bool weir_append(weir_bytes span, weir_writer *out, int at, size_t row) {
    enum { VECTOR = 16, PAGE = 1 << 16 };
    size_t start = weir_set_span(out, at, row, span.length);
    uint8_t *place = weir_reserve(&out->columns[at].values, start + span.length + VECTOR) + start;
    out->bytes += span.length;
#ifdef __wasm_simd128__
    // `memcpy` is a call into the host, so a short value moves as one vector, with whatever follows it. Memory ends at
    // the end of a page, and the empty `asm` hides from the compiler which object is read past.
    uintptr_t address = (uintptr_t)span.data;
    if (!WEIR_RARELY(span.length > VECTOR || address % PAGE > PAGE - VECTOR)) {
        __asm__ volatile("" : "+r"(address));
        v128_t vector = wasm_v128_load((const void *)address);
        wasm_v128_store(place, vector);
        return (wasm_i8x16_bitmask(vector) & ((1U << span.length) - 1)) == 0;
    }
#endif
    if (span.length > 0) {
        memcpy(place, span.data, span.length);
    }
    return false;
}

WEIR_INLINE void weir_write_binary(const void *value, weir_writer *out, int at, size_t row) {
    weir_append(weir_span_at(value), out, at, row);
}

WEIR_INLINE void weir_write_text(const void *value, weir_writer *out, int at, size_t row) {
    weir_bytes span = weir_span_at(value);
    if (WEIR_RARELY(!weir_append(span, out, at, row)) &&
        weir_utf8_length((weir_string){(const char *)span.data, span.length}) < span.length) {
        out->fault = (weir_fault){"not UTF-8", at, out->place};
    }
}

WEIR_INLINE void weir_write_document(const void *value, weir_writer *out, int at, size_t row) {
    // The host parses this even where the struct around it is null.
    weir_json text = value != NULL ? *(const weir_json *)value : weir_text("null");
    weir_write_text(&text, out, at, row);
    if (value != NULL && !weir_is_json(text)) {
        out->fault = (weir_fault){"not JSON", at, out->place};
    }
}

#endif
