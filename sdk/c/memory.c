// Arenas and buffers, on top of `malloc`.

#include "weir/memory.h"

#include <stdio.h>
#include <stdlib.h>

struct weir_block {
    struct weir_block *older;
    size_t capacity;
    size_t used;
    max_align_t data[];
};

/// With the block's head and the allocator's, this stays below a power of two.
enum { BLOCK_BYTES = 65000, LEAST_BUFFER_BYTES = 256 };

weir_arena weir_scratch;

#ifndef __wasm__
void weir_trap(const char *reason) {
    (void)fprintf(stderr, "%s\n", reason);
    abort();
}
#endif

void *weir_resize(void *memory, size_t size) {
    void *resized = realloc(memory, size);
    if (resized == NULL) {
        weir_trap("ran out of memory");
    }
    return resized;
}

void *weir_take(weir_arena *arena, size_t count, size_t size) {
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2) {
        weir_trap("ran out of memory");
    }
    bytes += -bytes % _Alignof(max_align_t);
    struct weir_block *block = arena->newest;
    if (block == NULL || block->capacity - block->used < bytes) {
        size_t capacity = bytes > BLOCK_BYTES ? bytes : BLOCK_BYTES;
        block = weir_resize(NULL, sizeof *block + capacity);
        *block = (struct weir_block){.older = arena->newest, .capacity = capacity};
        arena->newest = block;
    }
    void *taken = (char *)block->data + block->used;
    block->used += bytes;
    arena->size += bytes;
    return taken;
}

void weir_clear(weir_arena *arena) {
    struct weir_block *block = arena->newest;
    while (block != NULL && (block->older != NULL || block->capacity > BLOCK_BYTES)) {
        struct weir_block *older = block->older;
        free(block);
        block = older;
    }
    if (block != NULL) {
        block->used = 0;
    }
    *arena = (weir_arena){.newest = block};
}

void weir_release(weir_arena *arena) {
    weir_clear(arena);
    free(arena->newest);
    arena->newest = NULL;
}

void *weir_alloc(size_t count, size_t size) {
    void *memory = weir_take(&weir_scratch, count, size);
    return memset(memory, 0, count * size);
}

void weir_grow(weir_buffer *buffer, size_t size) {
    size_t capacity = buffer->capacity > 0 ? 2 * buffer->capacity : LEAST_BUFFER_BYTES;
    capacity = size > capacity ? size : capacity;
    buffer->data = weir_resize(buffer->data, capacity);
    memset(buffer->data + buffer->capacity, 0, capacity - buffer->capacity);
    buffer->capacity = capacity;
}
