// A reducer's totals outlive the memory of their records, share nothing that changes, and stay small.

#include "harness.h"

static weir_status join(weir_string *total, weir_string next) {
    *total = weir_concat(*total, next);
    if (is_text(next, "<")) {
        total->length -= 2;
    }
    return is_text(next, "!") ? weir_fail("no") : WEIR_OK;
}
WEIR_REDUCE(join, weir_string);

static void a_reduce_that_fails_leaves_its_total(void) {
    weir_outcome outcome = CALL(join, BATCH(weir_string, TEXT("b"), TEXT("c"), TEXT("!"), TEXT("<"), TEXT("d")),
                                .accumulators = BATCH(weir_string, TEXT("a")), .slots = INDICES(0, 9, 0, 0, 0));
    assert(same_bytes(outcome.parents, INDICES(0, 1, 3, 4)) && failed(outcome, 0, 2, "no"));
    assert(is_text(OUTPUT(weir_string, outcome, 1), "c") && is_text(OUTPUT(weir_string, outcome, 3), "ad"));
}

static void a_total_that_does_not_fit_is_not_kept(void) {
    weir_outcome outcome = CALL(join, BATCH(weir_string, TEXT("é"), TEXT("<"), TEXT("s")), .slots = INDICES(0, 0, 0));
    assert(failed(outcome, 0, 1, "`value` is not UTF-8") && is_text(OUTPUT(weir_string, outcome, 1), "és"));
}

static weir_outcome take_four_steps(weir_bytes sources) {
    return CALL(join, BATCH(weir_string, TEXT("b"), TEXT("é"), TEXT("!"), TEXT("<")),
                .accumulators = BATCH(weir_string, TEXT("a")), .slots = INDICES(0, 1, 1, 0), .is_accumulating = true,
                .count = 2, .sources = sources);
}

static void steps_share_rows_merge_totals_and_end_at_a_failure(void) {
    weir_outcome outcome = take_four_steps(INDICES(0, 0, 1, 5));
    assert(is_text(OUTPUT(weir_string, outcome, 0), "abbé") && is_text(OUTPUT(weir_string, outcome, 1), "bé"));
    outcome = take_four_steps(INDICES(0, 0, 2, 2));
    assert(outcome.failure_count == 1 && failed(outcome, 0, 2, "no"));
    assert(failed(take_four_steps(INDICES(0, 1, 3, 0)), 0, 2, "not UTF-8"));
}

WEIR_OPTIONAL(maybe_string, weir_string);
WEIR_LIST(strings, maybe_string);

/// Appends the next one's first item, by way of a buffer that the next step overwrites.
static weir_status append(strings *total, strings next) {
    static char buffer[8];
    maybe_string *items = weir_alloc(total->length + 1, sizeof *items);
    memcpy(items, total->items, total->length * sizeof *items);
    weir_string text = next.items[0].value;
    items[total->length] = (maybe_string){true, {memcpy(buffer, text.data, text.length), text.length}};
    *total = (strings){items, total->length + 1};
    return WEIR_OK;
}
WEIR_REDUCE(append, strings);

static void a_total_that_grows_takes_memory_for_its_size_alone(void) {
    enum { STEPS = 1000 };
    static uint32_t slots[STEPS];
    static uint32_t sources[STEPS];
    for (uint32_t step = 0; step < STEPS; step++) {
        sources[step] = step % 2;
    }
    const maybe_string even = {true, TEXT("even")};
    const maybe_string odd = {true, TEXT("odd")};
    weir_call call = {.input = BATCH(strings, {&even, 1}, {&odd, 1}),
                      .slots = {(const uint8_t *)slots, sizeof slots},
                      .is_accumulating = true,
                      .count = 1,
                      .sources = {(const uint8_t *)sources, sizeof sources}};
    strings total = OUTPUT(strings, *weir_function_of_append.run(&call), 0);
    assert(total.length == STEPS);
    for (size_t at = 0; at < STEPS; at++) {
        assert(is_text(total.items[at].value, at % 2 == 0 ? "even" : "odd"));
    }
    // Every total that there has been would take more than 10 MB.
    assert(weir_current_totals.kept.size < 2 << 20);
}

int main(void) {
    a_reduce_that_fails_leaves_its_total();
    a_total_that_does_not_fit_is_not_kept();
    steps_share_rows_merge_totals_and_end_at_a_failure();
    a_total_that_grows_takes_memory_for_its_size_alone();
}
