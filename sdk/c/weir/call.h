// A function as the host sees it, and one call of it over a batch.

#ifndef WEIR_CALL_H
#define WEIR_CALL_H

#include "columns.h"

/// As the contract numbers them.
typedef enum {
    WEIR_KIND_MAP,
    WEIR_KIND_FILTER,
    WEIR_KIND_FLAT_MAP,
    WEIR_KIND_KEY,
    WEIR_KIND_REDUCE,
    WEIR_KIND_PARTITION,
    WEIR_KIND_MIGRATE,
} weir_function_kind;

/// The arguments of `apply`, `partition`, `reduce` or `accumulate`.
typedef struct {
    weir_batch input;
    uint32_t partitions;
    weir_batch accumulators;
    weir_bytes slots;
    bool is_accumulating;
    uint32_t count;
    weir_bytes sources;
} weir_call;

typedef struct {
    weir_string message;
    bool temporary;
} weir_report;

typedef struct {
    uint32_t row;
    weir_report error;
} weir_failure;

/// All that it points to lasts until the next call. That of `accumulate` has its records, or else one failure.
typedef struct {
    uint32_t consumed;
    weir_batch records;
    weir_bytes parents;
    const weir_failure *failures;
    size_t failure_count;
} weir_outcome;

/// What `WEIR_CONFIG` or `WEIR_OPEN` adds to a function.
typedef struct {
    /// `NULL` if it has none.
    const weir_type *config;
    weir_status (*open)(weir_batch config, weir_subtask subtask);
    weir_status (*close)(void);
} weir_life;

typedef struct weir_function {
    const char *name;
    weir_function_kind kind;
    const weir_type *input, *output;
    /// May be `NULL`.
    const weir_life *life;
    const weir_outcome *(*run)(const weir_call *call);
    const struct weir_function *next;
} weir_function;

/// The first of the module's functions. Each adds itself as the program starts.
extern const weir_function *weir_functions;

/// For each output of the current call, the row that it stems from.
extern weir_buffer weir_parents;

/// Holds what a call returns beside its columns, until the next.
extern weir_arena weir_answer;

/// Forgets the last call's outcome.
void weir_begin_call(void);

/// An error as the host takes it, in `weir_answer`.
weir_report weir_report_of(weir_status error);

/// Notes that a row has failed, and returns how much larger that makes the outcome.
size_t weir_note_failure(size_t row, weir_status error) __attribute__((cold));

/// The outcome of a call that has noted each output in `weir_parents`. A `type` of `NULL` has no columns.
const weir_outcome *weir_end_call(const weir_type *type, weir_writer written, size_t consumed);

/// The same for a call that has not, since each row gave either one output or a failure.
const weir_outcome *weir_end_one_for_each(const weir_type *type, weir_writer written, size_t consumed);

#endif
