// The loops of a reducer. It works on a copy of its total, which takes the total's place only if all went well.

#ifndef WEIR_FOLD_H
#define WEIR_FOLD_H

#include "loops.h"

/// The accumulators of one call. What they point to lies in the call's arguments or in `kept`, and never changes.
typedef struct {
    size_t count;
    uint8_t *values;
    bool *is_started;
    weir_arena kept;
    /// Once `kept` is this large, most of it may be what totals pointed to earlier.
    size_t limit;
} weir_totals;

extern weir_totals weir_current_totals;

/// Makes the current totals those of a new call, with none of them started.
weir_totals *weir_new_totals(const weir_type *type, const weir_call *call) __attribute__((returns_nonnull));

/// Frees what no total points to any more, if that may be much. Otherwise a total that grows at each step would take
/// memory by the square of the steps.
void weir_tidy_totals(const weir_type *type, weir_totals *totals);

/// Folds `source` into a copy of a slot's total, in `loop.result`. `moved` tells whether that has new text or lists.
WEIR_INLINE weir_status weir_fold(weir_loop loop, const weir_call *call, weir_totals *totals, size_t slot,
                                  size_t source, bool *moved) {
    size_t size = loop.output->size;
    const void *total = totals->values + slot * size;
    bool is_started = totals->is_started[slot];
    if (source < call->input.rows) {
        weir_read_row(loop.input, loop.record, call->input, source, is_started ? &weir_scratch : &totals->kept);
    } else {
        memcpy(loop.record, totals->values + (source - call->input.rows) * size, size);
    }
    if (!is_started) {
        memcpy(loop.result, loop.record, size);
        return WEIR_OK;
    }
    memcpy(loop.result, total, size);
    // `keep` compares with a copy, so that the compiler can see which fields the function leaves alone.
    memcpy(loop.before, loop.result, size);
    weir_status status = loop.step(loop.record, loop.result, call);
    *moved = status == WEIR_OK && loop.output->keep(loop.result, loop.before, &totals->kept);
    return status;
}

WEIR_INLINE void weir_store_total(weir_loop loop, weir_totals *totals, size_t slot) {
    memcpy(totals->values + slot * loop.output->size, loop.result, loop.output->size);
    totals->is_started[slot] = true;
}

WEIR_INLINE const weir_outcome *weir_reduce_rows(weir_loop loop, const weir_call *call, weir_totals *totals) {
    weir_writer out = {.columns = loop.columns, .place = loop.place};
    size_t row = 0;
    for (; row < call->input.rows && out.bytes / 2 < WEIR_OUTPUT_BYTES; row++) {
        size_t slot = weir_index(call->slots.data, row);
        bool moved = false;
        if (weir_settle(loop, weir_fold(loop, call, totals, slot, row, &moved), &out, row)) {
            weir_store_total(loop, totals, slot);
        }
        if (moved) {
            weir_tidy_totals(loop.output, totals);
        }
        weir_end_record();
    }
    return weir_end_one_for_each(loop.output, out, row);
}

WEIR_INLINE const weir_outcome *weir_accumulate(weir_loop loop, const weir_call *call, weir_totals *totals) {
    weir_writer out = {.columns = loop.columns, .place = loop.place};
    for (size_t step = 0; step < call->slots.length / sizeof(uint32_t); step++) {
        size_t slot = weir_index(call->slots.data, step);
        bool moved = false;
        weir_status status = weir_fold(loop, call, totals, slot, weir_index(call->sources.data, step), &moved);
        if (moved) {
            // Written only to be checked, while it is known which step is to blame.
            weir_write_row(loop.output, loop.result, &out);
            status = weir_checked(status, loop.output, &out);
        }
        if (WEIR_RARELY(status != WEIR_OK)) {
            weir_note_failure(step, status);
            weir_end_record();
            return weir_end_one_for_each(NULL, out, 0);
        }
        weir_store_total(loop, totals, slot);
        if (moved) {
            weir_tidy_totals(loop.output, totals);
        }
        weir_end_record();
    }
    for (; out.rows < call->count; out.rows++) {
        weir_write_row(loop.output, totals->values + out.rows * loop.output->size, &out);
        weir_end_record();
    }
    return weir_end_one_for_each(loop.output, out, 0);
}

WEIR_INLINE const weir_outcome *weir_fold_rows(weir_loop loop, const weir_call *shared) {
    // A copy, which the compiler knows that no write to a column changes.
    weir_call call = *shared;
    weir_totals *totals = weir_new_totals(loop.output, &call);
    for (size_t slot = 0; slot < call.accumulators.rows; slot++) {
        weir_read_row(loop.output, loop.result, call.accumulators, slot, &totals->kept);
        weir_store_total(loop, totals, slot);
    }
    return call.is_accumulating ? weir_accumulate(loop, &call, totals) : weir_reduce_rows(loop, &call, totals);
}

#endif
