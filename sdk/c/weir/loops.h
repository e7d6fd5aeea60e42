// The loops that run a function of one record over a batch. Each is inlined with constant types and a constant step.

#ifndef WEIR_LOOPS_H
#define WEIR_LOOPS_H

#include "call.h"

/// A call ends early once it has this much output, so that batches stay in the processor's cache. A function with one
/// output for each row may have twice as much, since it seldom gives more than it got.
enum { WEIR_OUTPUT_BYTES = 256 << 10 };

/// What a loop needs to know of its function.
typedef struct {
    const weir_type *input, *output;
    /// Room for one value of the input, and two of the output.
    void *record, *result, *before;
    /// One for each column of the output.
    weir_builder *columns;
    /// Calls the user's function. A flat_map's `result` is a `weir_emitting`, and a reducer's is its total.
    weir_status (*step)(const void *record, void *result, const weir_call *call);
    /// Where the function is exported.
    weir_place place;
} weir_loop;

/// A step's own error, or else one for a value that it gave and that does not fit its type.
WEIR_INLINE weir_status weir_checked(weir_status status, const weir_type *type, weir_writer *out) {
    if (WEIR_RARELY(out->fault.problem != NULL)) {
        status = status != WEIR_OK ? status : weir_error_of(type, out->fault);
        out->fault.problem = NULL;
    }
    return status;
}

/// Gives a row its one output, or else its failure. Says which.
WEIR_INLINE bool weir_settle(weir_loop loop, weir_status status, weir_writer *out, size_t row) {
    if (status == WEIR_OK) {
        weir_write_row(loop.output, loop.result, out);
        status = weir_checked(status, loop.output, out);
    }
    if (WEIR_RARELY(status != WEIR_OK)) {
        out->bytes += weir_note_failure(row, status);
        return false;
    }
    out->rows++;
    return true;
}

WEIR_INLINE const weir_outcome *weir_map_rows(weir_loop loop, const weir_call *call) {
    weir_batch input = call->input;
    weir_writer out = {.columns = loop.columns, .place = loop.place};
    size_t row = 0;
    for (; row < input.rows && out.bytes / 2 < WEIR_OUTPUT_BYTES; row++) {
        weir_read_row(loop.input, loop.record, input, row, &weir_scratch);
        memset(loop.result, 0, loop.output->size);
        weir_settle(loop, loop.step(loop.record, loop.result, call), &out, row);
        weir_end_record();
    }
    return weir_end_one_for_each(loop.output, out, row);
}

WEIR_INLINE const weir_outcome *weir_filter_rows(weir_loop loop, const weir_call *call) {
    weir_batch input = call->input;
    weir_writer out = {0};
    size_t row = 0;
    for (; row < input.rows && out.bytes < WEIR_OUTPUT_BYTES; row++) {
        bool keep = false;
        weir_read_row(loop.input, loop.record, input, row, &weir_scratch);
        weir_status status = loop.step(loop.record, &keep, call);
        // Writing every row and counting only those kept spares a branch that cannot be predicted.
        weir_set_index(&weir_parents, out.rows, row);
        if (WEIR_RARELY(status != WEIR_OK)) {
            out.bytes += weir_note_failure(row, status);
        } else {
            out.rows += keep;
        }
        weir_end_record();
    }
    return weir_end_call(NULL, out, row);
}

/// Where a flat_map's emitter leads.
typedef struct {
    weir_writer out;
    size_t parent;
} weir_emitting;

WEIR_INLINE void weir_emit_row(const weir_type *type, const void *value, weir_emitting *to, weir_place place) {
    to->out.place = place;
    weir_write_row(type, value, &to->out);
    weir_set_index(&weir_parents, to->out.rows++, to->parent);
    to->out.bytes += sizeof(uint32_t);
}

WEIR_INLINE const weir_outcome *weir_flat_map_rows(weir_loop loop, const weir_call *call) {
    weir_batch input = call->input;
    weir_emitting to = {.out.columns = loop.columns};
    for (; to.parent < input.rows && to.out.bytes < WEIR_OUTPUT_BYTES; to.parent++) {
        size_t before = to.out.rows;
        weir_read_row(loop.input, loop.record, input, to.parent, &weir_scratch);
        weir_status status = weir_checked(loop.step(loop.record, &to, call), loop.output, &to.out);
        if (WEIR_RARELY(status != WEIR_OK)) {
            to.out.rows = before;
            to.out.bytes += weir_note_failure(to.parent, status);
        }
        weir_end_record();
    }
    return weir_end_call(loop.output, to.out, to.parent);
}

#endif
