// Types become the fields and the bytes that the contract lays down, and come back from them.

#include "harness.h"

WEIR_OPTIONAL(maybe_zip, int32_t);
WEIR_LIST(strings, weir_string);
WEIR_RECORD(place, (weir_string, city, "City name"), (maybe_zip, zip));
WEIR_RECORD(order, (int64_t, id), (strings, tags), (place, place), (bool, paid));

static void a_record_is_described_flat(void) {
    const weir_field expected[] = {
        {TEXT("id"), 2, false, 0},    {TEXT("tags"), 8, false, 1},      {TEXT("item"), 4, false, 0},
        {TEXT("place"), 9, false, 2}, {TEXT("City name"), 4, false, 0}, {TEXT("zip"), 1, true, 0},
        {TEXT("paid"), 0, false, 0},
    };
    weir_shape shape = weir_shape_of(WEIR_TYPE(order), &fixtures);
    assert(!shape.bare && shape.length == LENGTH(expected));
    for (size_t at = 0; at < shape.length; at++) {
        weir_field field = shape.fields[at];
        assert(weir_equal(field.name, expected[at].name) && field.kind == expected[at].kind);
        assert(field.optional == expected[at].optional && field.children == expected[at].children);
    }
}

static void anything_else_is_a_bare_value(void) {
    weir_shape shape = weir_shape_of(WEIR_TYPE(strings), &fixtures);
    assert(shape.bare && shape.length == 2);
    shape = weir_shape_of(WEIR_TYPE(weir_no_config), &fixtures);
    assert(!shape.bare && shape.length == 0);
}

#define BYTES(literal) ((weir_bytes){(const uint8_t *)(literal), sizeof(literal) - 1})

/// The worked example of `docs/contract.md`.
static void records_have_the_contracts_bytes(void) {
    const weir_string tags[] = {TEXT("new"), TEXT("é")};
    weir_batch batch =
        BATCH(order, {7, {tags, 2}, {TEXT("Oslo"), {0}}, false}, {-1, {0}, {TEXT("Rome"), {true, 258}}, true});
    const weir_column expected[] = {
        {.values = BYTES("\7\0\0\0\0\0\0\0\xff\xff\xff\xff\xff\xff\xff\xff")},
        {.offsets = INDICES(0, 2, 2)},
        {.offsets = INDICES(0, 3, 5), .values = BYTES("new\xc3\xa9")},
        {.values = {0}},
        {.offsets = INDICES(0, 4, 8), .values = BYTES("OsloRome")},
        {.validity = BYTES("\2"), .values = INDICES(0, 258)},
        {.values = BYTES("\2")},
    };
    assert(batch.rows == 2 && batch.length == LENGTH(expected));
    for (size_t at = 0; at < batch.length; at++) {
        assert(same_bytes(batch.columns[at].validity, expected[at].validity));
        assert(same_bytes(batch.columns[at].offsets, expected[at].offsets));
        assert(same_bytes(batch.columns[at].values, expected[at].values));
    }

    const order *first = output_of(WEIR_TYPE(order), batch, 0);
    const order *second = output_of(WEIR_TYPE(order), batch, 1);
    assert(first->id == 7 && first->tags.length == 2 && is_text(first->tags.items[1], "é"));
    assert(!first->place.zip.present && !first->paid);
    assert(second->tags.length == 0 && is_text(second->place.city, "Rome") && second->place.zip.value == 258);
}

static void an_empty_batch_has_one_offset(void) {
    weir_batch batch = batch_of(WEIR_TYPE(strings), NULL, 0);
    assert(same_bytes(batch.columns[0].offsets, INDICES(0)) && same_bytes(batch.columns[1].offsets, INDICES(0)));
}

WEIR_RECORD(document, (weir_json, body));
WEIR_OPTIONAL(maybe_document, document);

static void a_null_struct_holds_valid_json(void) {
    weir_batch batch = BATCH(maybe_document, {.value.body = TEXT("ignored")});
    assert(same_bytes(batch.columns[1].values, BYTES("null")));
}

#define FIVE(letter) \
    (int32_t, letter##1), (bool, letter##2), (double, letter##3), (bool, letter##4), (int64_t, letter##5)
#define TWENTY(letter) FIVE(letter##a), FIVE(letter##b), FIVE(letter##c), FIVE(letter##d)
WEIR_RECORD(wide, TWENTY(a), TWENTY(b), TWENTY(c), TWENTY(d), TWENTY(e), TWENTY(f), TWENTY(g));

static void a_wide_record_loses_no_field(void) {
    weir_batch batch = BATCH(wide, {.gd5 = INT64_MIN});
    assert(batch.length == 140 && ((const wide *)output_of(WEIR_TYPE(wide), batch, 0))->gd5 == INT64_MIN);
}

int main(void) {
    a_record_is_described_flat();
    anything_else_is_a_bare_value();
    records_have_the_contracts_bytes();
    an_empty_batch_has_one_offset();
    a_null_struct_holds_valid_json();
    a_wide_record_loses_no_field();
}
