// Tests the functions natively. A file whose name ends in `_test.c` is no part of the module.
//
//     cc -I.weir/sdk/c words_test.c .weir/sdk/c/*.c -o words_test && ./words_test

#include "words.c"

#include <assert.h>
#include <stdio.h>

static void a_line_splits_into_words_in_lower_case(void) {
    WEIR_EMITTED(count) counts = {0};
    assert(split(weir_text(" The  river"), WEIR_EMIT_INTO(count, &counts)) == WEIR_OK);
    assert(counts.length == 2);
    assert(weir_equal(counts.items[0].word, weir_text("the")));
    assert(weir_equal(counts.items[1].word, weir_text("river")));
}

static void counts_add_up(void) {
    count total = {weir_text("weir"), 2};
    assert(add(&total, (count){weir_text("weir"), 1}) == WEIR_OK);
    assert(total.n == 3);
}

int main(void) {
    a_line_splits_into_words_in_lower_case();
    counts_add_up();
    puts("ok");
}
