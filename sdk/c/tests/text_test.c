// What counts as UTF-8 and as JSON, which must be what the host accepts.

#include "harness.h"

static void utf8_is_whole_characters_in_their_shortest_form(void) {
    const char *valid[] = {"", "more than eight letters", "é€😀", "\xed\x9f\xbf", "\xf4\x8f\xbf\xbf", "\xe0\xa0\x80"};
    for (size_t at = 0; at < LENGTH(valid); at++) {
        assert(weir_utf8_length(weir_text(valid[at])) == strlen(valid[at]));
    }
    const char *invalid[] = {"\x80",     "\xc3",          "\xc0\xaf",         "\xe0\x9f\xbf",     "\xed\xa0\x80",
                             "\xe2\x82", "\xe2\x82 more", "\xf0\x8f\xbf\xbf", "\xf4\x90\x80\x80", "\xf5\x80\x80\x80"};
    for (size_t at = 0; at < LENGTH(invalid); at++) {
        assert(weir_utf8_length(weir_format("nine long%s", invalid[at])) == 9);
    }
}

static void json_is_one_whole_value(void) {
    const char *valid[] = {
        "0", "-0.5e+10", " true\n", "null", "\"\\u00e9\\n\"", "[ ]", "{}", "[[],{ \"a\" : [1, {}], \"b\": false}]"};
    for (size_t at = 0; at < LENGTH(valid); at++) {
        assert(weir_is_json(weir_text(valid[at])));
    }
    const char *invalid[] = {"",      "01",      "1.",        "-",          "1e",          "tru",  "1 2",
                             "\"",    "\"\\x\"", "\"\\u12\"", "\"\n\"",     "[",           "[1,]", "[1}",
                             "[1 2]", "{1:2}",   "{\"a\"}",   "{\"a\":1,}", "{\"a\":1,2}", "[]]",  "1,"};
    for (size_t at = 0; at < LENGTH(invalid); at++) {
        assert(!weir_is_json(weir_text(invalid[at])));
    }
    assert(!weir_is_json((weir_json){"1\0", 2}) && !weir_is_json((weir_json){0}));
}

static void a_long_error_keeps_its_place(void) {
    weir_string text = weir_explain(weir_fail("%9000d", 1));
    assert(text.length < 4096 && strstr(text.data, "…\n  at ") != NULL);
}

static void a_long_text_is_formatted_whole(void) {
    weir_string text = weir_format("%300d", 7);
    assert(text.length == 300 && strcmp(text.data + 298, " 7") == 0);
}

int main(void) {
    utf8_is_whole_characters_in_their_shortest_form();
    json_is_one_whole_value();
    a_long_error_keeps_its_place();
    a_long_text_is_formatted_whole();
}
