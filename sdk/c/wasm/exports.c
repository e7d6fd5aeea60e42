// The module's exports, by the component model's canonical ABI. The SDK's structs have its layout, so results need no
// converting. They stay the module's own until the next call, so no export has a `post-return`.

#include "../weir/call.h"

#include <stdio.h>
#include <stdlib.h>

#define EXPORT(interface, name) __attribute__((export_name("weir:functions/" interface "@0.1.0#" name)))

/// A batch among the arguments is flattened to three of them.
#define BATCH(name) uint32_t name##_rows, const weir_column *name##_columns, size_t name##_length
#define AS_BATCH(name) ((weir_batch){name##_rows, name##_columns, name##_length})

typedef struct {
    weir_string name;
    uint8_t kind;
    weir_shape input, output, config;
} signature;

typedef struct {
    const signature *items;
    size_t length;
} signatures;

typedef struct {
    bool has_failed;
    weir_report error;
} done;

typedef struct {
    bool has_failed;
    union {
        weir_batch records;
        weir_failure failure;
    };
} accumulated;

static const weir_function *opened;

/// The host puts arguments in memory from here. So does the WASI adapter its own stack, which must outlive the call.
__attribute__((export_name("cabi_realloc"))) void *weir_realloc(void *old, size_t old_size, size_t alignment,
                                                                size_t size) {
    return size == 0 ? (void *)alignment : weir_resize(old_size == 0 ? NULL : old, size);
}

static void free_list(const void *items, size_t length) {
    if (length > 0) {
        free((void *)items);
    }
}

static void free_batch(weir_batch batch) {
    for (const weir_column *column = batch.columns; column != batch.columns + batch.length; column++) {
        free_list(column->validity.data, column->validity.length);
        free_list(column->offsets.data, column->offsets.length);
        free_list(column->values.data, column->values.length);
    }
    free_list(batch.columns, batch.length);
}

WEIR_INLINE const weir_outcome *run(weir_call call) {
    const weir_outcome *outcome = opened->run(&call);
    free_batch(call.input);
    free_batch(call.accumulators);
    free_list(call.slots.data, call.slots.length);
    free_list(call.sources.data, call.sources.length);
    return outcome;
}

static const done *done_with(weir_status status) {
    static done result;
    result = status == WEIR_OK ? (done){0} : (done){true, weir_report_of(status)};
    (void)fflush(stdout);
    return &result;
}

EXPORT("module", "describe") const signatures *weir_describe(void) {
    static signatures all;
    all.length = 0;
    for (const weir_function *function = weir_functions; function != NULL; function = function->next) {
        all.length++;
    }
    // The list has the last function first.
    signature *next = (signature *)weir_take(&weir_answer, all.length, sizeof *next) + all.length;
    for (const weir_function *function = weir_functions; function != NULL; function = function->next) {
        *--next = (signature){
            .name = weir_text(function->name),
            .kind = (uint8_t)function->kind,
            .input = weir_shape_of(function->input, &weir_answer),
            .output = weir_shape_of(function->output, &weir_answer),
            .config = weir_shape_of(function->life != NULL ? function->life->config : NULL, &weir_answer),
        };
    }
    all.items = next;
    return &all;
}

/// The config is never freed, so that the function may go on pointing into it.
EXPORT("module", "open")
const done *weir_open(const char *name, size_t length, BATCH(config), uint32_t index, uint32_t count) {
    opened = weir_functions;
    while (opened != NULL && !weir_equal(weir_text(opened->name), (weir_string){name, length})) {
        opened = opened->next;
    }
    if (opened == NULL) {
        return done_with(weir_fail("the module has no function `%.*s`", (int)length, name));
    }
    // A line that waited in a buffer would be lost in a trap.
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    weir_status status =
        opened->life != NULL ? opened->life->open(AS_BATCH(config), (weir_subtask){index, count}) : WEIR_OK;
    // What it has taken from the arena lasts as long as the instance.
    weir_scratch = (weir_arena){0};
    return done_with(status);
}

EXPORT("module", "close") const done *weir_close(void) {
    return done_with(opened->life != NULL && opened->life->close != NULL ? opened->life->close() : WEIR_OK);
}

EXPORT("transform", "apply") const weir_outcome *weir_apply(BATCH(input)) {
    return run((weir_call){.input = AS_BATCH(input)});
}

EXPORT("transform", "partition") const weir_outcome *weir_partition(BATCH(keys), uint32_t partitions) {
    return run((weir_call){.input = AS_BATCH(keys), .partitions = partitions});
}

EXPORT("fold", "reduce")
const weir_outcome *weir_reduce(BATCH(accumulators), BATCH(input), const uint8_t *slots, size_t slots_length) {
    return run(
        (weir_call){.input = AS_BATCH(input), .accumulators = AS_BATCH(accumulators), .slots = {slots, slots_length}});
}

EXPORT("fold", "accumulate")
const accumulated *weir_take_steps(BATCH(accumulators), BATCH(input), uint32_t count, const uint8_t *slots,
                                   size_t slots_length, const uint8_t *sources, size_t sources_length) {
    static accumulated result;
    const weir_outcome *outcome = run((weir_call){
        .input = AS_BATCH(input),
        .accumulators = AS_BATCH(accumulators),
        .slots = {slots, slots_length},
        .is_accumulating = true,
        .count = count,
        .sources = {sources, sources_length},
    });
    result = outcome->failure_count > 0 ? (accumulated){true, .failure = outcome->failures[0]}
                                        : (accumulated){false, .records = outcome->records};
    return &result;
}
