// The memory of a reducer's accumulators.

#include "weir/fold.h"

enum { LEAST_LIMIT = 1 << 20 };

weir_totals weir_current_totals;

weir_totals *weir_new_totals(const weir_type *type, const weir_call *call) {
    static weir_buffer values;
    static weir_buffer is_started;
    weir_totals *totals = &weir_current_totals;
    size_t count = call->count > call->accumulators.rows ? call->count : call->accumulators.rows;
    for (size_t step = 0; step < call->slots.length / sizeof(uint32_t); step++) {
        size_t needed = (size_t)weir_index(call->slots.data, step) + 1;
        count = needed > count ? needed : count;
    }
    weir_clear(&totals->kept);
    totals->count = count;
    totals->values = weir_reserve(&values, count * type->size + 1);
    totals->is_started = memset(weir_reserve(&is_started, count + 1), false, count);
    totals->limit = LEAST_LIMIT;
    return totals;
}

void weir_tidy_totals(const weir_type *type, weir_totals *totals) {
    if (totals->kept.size < totals->limit) {
        return;
    }
    weir_arena tidy = {0};
    for (size_t slot = 0; slot < totals->count; slot++) {
        if (totals->is_started[slot]) {
            type->keep(totals->values + slot * type->size, NULL, &tidy);
        }
    }
    weir_release(&totals->kept);
    totals->kept = tidy;
    totals->limit = LEAST_LIMIT + 2 * tidy.size;
}
