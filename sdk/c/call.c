// Gathers a call's outcome. An instance makes one call at a time, so its buffers serve every call.

#include "weir/call.h"
#include "weir/text.h"

const weir_function *weir_functions;
weir_buffer weir_parents;
weir_arena weir_answer;

static weir_outcome outcome;
static weir_buffer failures;

void weir_begin_call(void) {
    outcome = (weir_outcome){0};
    weir_clear(&weir_answer);
}

weir_report weir_report_of(weir_status error) {
    weir_string text = weir_explain(error);
    text.data = memcpy(weir_take(&weir_answer, text.length, 1), text.data, text.length);
    return (weir_report){text, error->temporary};
}

size_t weir_note_failure(size_t row, weir_status error) {
    weir_failure failure = {(uint32_t)row, weir_report_of(error)};
    weir_failure *all = (void *)weir_reserve(&failures, (outcome.failure_count + 1) * sizeof failure);
    all[outcome.failure_count++] = failure;
    outcome.failures = all;
    return sizeof failure + failure.error.message.length;
}

static const weir_outcome *end(const weir_type *type, weir_writer written, size_t consumed, size_t parents) {
    outcome.consumed = (uint32_t)consumed;
    outcome.records =
        type != NULL ? weir_batch_of(type, written, &weir_answer) : (weir_batch){.rows = (uint32_t)written.rows};
    outcome.parents = (weir_bytes){weir_parents.data, parents * sizeof(uint32_t)};
    return &outcome;
}

const weir_outcome *weir_end_call(const weir_type *type, weir_writer written, size_t consumed) {
    return end(type, written, consumed, written.rows);
}

const weir_outcome *weir_end_one_for_each(const weir_type *type, weir_writer written, size_t consumed) {
    size_t passed = 0;
    for (size_t row = 0; outcome.failure_count > 0 && passed < written.rows; row++) {
        size_t failed = row - passed;
        if (failed == outcome.failure_count || outcome.failures[failed].row != row) {
            weir_set_index(&weir_parents, passed++, row);
        }
    }
    return end(type, written, consumed, passed);
}
