// Arenas, which are freed all at once, and buffers that grow. Running out of memory ends the instance.

#ifndef WEIR_MEMORY_H
#define WEIR_MEMORY_H

#include "values.h"

// In a module, all that runs for each record collapses into one loop. GCC cannot promise that of calls through
// pointers, and a native test does not need it.
#ifdef __wasm__
#define WEIR_INLINE static inline __attribute__((always_inline, flatten, unused))
#else
#define WEIR_INLINE static inline __attribute__((unused))
#endif

#define WEIR_RARELY(condition) __builtin_expect(!!(condition), 0)

/// Ends the instance. The reason follows the word "it".
_Noreturn void weir_trap(const char *reason);

typedef struct {
    struct weir_block *newest;
    /// How many bytes it has given out.
    size_t size;
} weir_arena;

/// What `weir_alloc` takes from. It is cleared after each record.
extern weir_arena weir_scratch;

/// Memory for `count` items, aligned for any type.
void *weir_take(weir_arena *arena, size_t count, size_t size) __attribute__((malloc, returns_nonnull));

/// Takes back all that an arena gave out, and keeps one small block for what comes next.
void weir_clear(weir_arena *arena);

/// Frees an arena's every block.
void weir_release(weir_arena *arena);

WEIR_INLINE void weir_end_record(void) {
    if (WEIR_RARELY(weir_scratch.size > 0)) {
        weir_clear(&weir_scratch);
    }
}

/// Its owner knows how much of it is in use. What has never been written is zero.
typedef struct {
    uint8_t *data;
    size_t capacity;
} weir_buffer;

void weir_grow(weir_buffer *buffer, size_t size) __attribute__((cold));

/// The start of a buffer, which now has at least `size` bytes. That must be 1 or more.
WEIR_INLINE uint8_t *weir_reserve(weir_buffer *buffer, size_t size) {
    if (WEIR_RARELY(size > buffer->capacity)) {
        weir_grow(buffer, size);
    }
    return buffer->data;
}

/// As `realloc`, but never `NULL`.
void *weir_resize(void *memory, size_t size) __attribute__((returns_nonnull));

#endif
