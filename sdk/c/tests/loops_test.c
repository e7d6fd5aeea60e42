// A record that fails costs only itself, and a call stops early once its output is large.

#include "harness.h"

WEIR_LIST(strings, weir_string);
WEIR_RECORD(label, (int64_t, id), (strings, parts));
WEIR_RECORD(parcel, (weir_json, doc), (label, label));

/// Gives the first bytes of its text, which may cut a character in two.
static weir_status wrap(weir_string text, parcel *out) {
    if (is_text(text, "later")) {
        return weir_fail_temporarily("try \xff later");
    }
    weir_string *part = weir_alloc(1, sizeof *part);
    *part = (weir_string){text.data, text.length < 2 ? text.length : 2};
    *out = (parcel){text, {.parts = {part, 1}}};
    return WEIR_OK;
}
WEIR_MAP(wrap, weir_string, parcel);

static void a_value_that_does_not_fit_fails_its_record(void) {
    weir_outcome outcome = CALL(wrap, BATCH(weir_string, TEXT("[1,"), TEXT("123"), TEXT("\"é\""), TEXT("[]")));
    assert(outcome.consumed == 4 && outcome.failure_count == 2 && same_bytes(outcome.parents, INDICES(1, 3)));
    assert(failed(outcome, 0, 0, "`doc` is not JSON") && failed(outcome, 1, 2, "`label.parts` is not UTF-8"));
    assert(failed(outcome, 0, 0, "loops_test.c:19 in wrap"));
    assert(is_text(OUTPUT(parcel, outcome, 1).label.parts.items[0], "[]"));
}

static void an_error_has_its_place_and_is_utf8(void) {
    weir_outcome outcome = CALL(wrap, BATCH(weir_string, TEXT("later")));
    assert(failed(outcome, 0, 0, "try ? later\n  at ") && failed(outcome, 0, 0, "loops_test.c:12 in wrap"));
    assert(outcome.failures[0].error.temporary && outcome.records.rows == 0);
}

static weir_status between_sound_ones(weir_string text, WEIR_EMITTER(weir_json) out) {
    weir_emit(out, weir_text("1"));
    weir_emit(out, text);
    weir_emit(out, weir_text("2"));
    return WEIR_OK;
}
WEIR_FLAT_MAP(between_sound_ones, weir_string, weir_json);

static void a_value_that_does_not_fit_has_the_place_of_its_emit(void) {
    weir_outcome outcome = CALL(between_sound_ones, BATCH(weir_string, TEXT("[]"), TEXT("[")));
    assert(failed(outcome, 0, 1, "is not JSON") && failed(outcome, 0, 1, "loops_test.c:37 in between_sound_ones"));
}

static weir_status count_down(int64_t from, WEIR_EMITTER(strings) out) {
    for (int64_t number = from; number > 0; number--) {
        char digit = (char)('0' + number % 10);
        weir_emit(out, (strings){&(weir_string){&digit, 1}, 1});
    }
    return from == 3 ? weir_fail("not three") : WEIR_OK;
}
WEIR_FLAT_MAP(count_down, int64_t, strings);

static void a_flat_map_that_fails_takes_back_what_it_emitted(void) {
    weir_outcome outcome = CALL(count_down, BATCH(int64_t, 2, 3, 0, 1, 3));
    assert(same_bytes(outcome.parents, INDICES(0, 0, 3)) && failed(outcome, 1, 4, "not three"));
    assert(same_bytes(outcome.records.columns[1].values, (weir_bytes){(const uint8_t *)"211", 3}));
}

static void a_flat_map_stops_once_its_output_is_large(void) {
    weir_outcome outcome = CALL(count_down, BATCH(int64_t, 1, 100000, 1));
    assert(outcome.consumed == 2 && outcome.records.rows == 100001);
}

static void a_test_collects_copies(void) {
    WEIR_EMITTED(strings) emitted = {0};
    assert(count_down(9, WEIR_EMIT_INTO(strings, &emitted)) == WEIR_OK && emitted.length == 9);
    assert(is_text(emitted.items[0].items[0], "9") && is_text(emitted.items[8].items[0], "1"));
}

static weir_status zeros(int32_t length, weir_bytes *out) {
    assert(weir_scratch.size == 0 && out->length == 0);
    *out = (weir_bytes){weir_alloc((size_t)length, 1), (size_t)length};
    return WEIR_OK;
}
WEIR_MAP(zeros, int32_t, weir_bytes);

static void a_map_starts_each_record_afresh_and_stops_early(void) {
    weir_release(&weir_scratch);
    weir_outcome outcome = CALL(zeros, BATCH(int32_t, 1, 0, 1 << 20, 1));
    assert(outcome.consumed == 3 && outcome.parents.length == 0 && OUTPUT(weir_bytes, outcome, 2).length == 1 << 20);
}

static weir_status is_above(double number, bool *keep, const double *least) {
    *keep = number > *least;
    return number > 100 ? weir_fail("too large") : WEIR_OK;
}
WEIR_FILTER(is_above, double, WEIR_CONFIG(double));

static void a_filter_reads_its_config_and_keeps_no_row_that_failed(void) {
    assert(weir_function_of_is_above.life->open(BATCH(double, 1.5), (weir_subtask){0, 1}) == WEIR_OK);
    weir_outcome outcome = CALL(is_above, BATCH(double, 2, 1, 200, 3));
    assert(outcome.records.rows == 2 && outcome.records.length == 0);
    assert(same_bytes(outcome.parents, INDICES(0, 3)) && failed(outcome, 0, 2, "too large"));
}

static weir_status start_at_own_index(uint32_t *next, weir_no_config config, weir_subtask subtask) {
    (void)config;
    *next = subtask.index;
    return WEIR_OK;
}

static weir_status in_turn(bool key, uint32_t partitions, uint32_t *partition, uint32_t *next) {
    *partition = key ? (*next)++ % partitions : 0;
    return WEIR_OK;
}
WEIR_PARTITION(in_turn, bool, WEIR_OPEN(uint32_t, weir_no_config, start_at_own_index, NULL));

static void a_function_has_what_its_open_set_up(void) {
    const weir_life *life = weir_function_of_in_turn.life;
    assert(life->open((weir_batch){.rows = 1}, (weir_subtask){2, 4}) == WEIR_OK);
    weir_outcome outcome = CALL(in_turn, BATCH(bool, true, true, false, true), .partitions = 3);
    assert(same_bytes(outcome.records.columns[0].values, INDICES(2, 0, 0, 1)) && life->close() == WEIR_OK);
}

int main(void) {
    a_value_that_does_not_fit_fails_its_record();
    an_error_has_its_place_and_is_utf8();
    a_value_that_does_not_fit_has_the_place_of_its_emit();
    a_flat_map_that_fails_takes_back_what_it_emitted();
    a_flat_map_stops_once_its_output_is_large();
    a_test_collects_copies();
    a_map_starts_each_record_afresh_and_stops_early();
    a_filter_reads_its_config_and_keeps_no_row_that_failed();
    a_function_has_what_its_open_set_up();
}
