// The functions that `../README.md` asks of every SDK.

#include "records.h"

#include <assert.h>
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

static weir_status echo(whole record, whole *out) {
    *out = record;
    return WEIR_OK;
}
WEIR_MAP(echo, whole, whole);

static weir_status echo_sparse(sparse record, sparse *out) {
    *out = record;
    return WEIR_OK;
}
WEIR_MAP(echo_sparse, sparse, sparse);

static weir_status negate(int64_t number, int64_t *out) {
    if (number == INT64_MIN) {
        return weir_fail("cannot negate");
    }
    *out = -number;
    return WEIR_OK;
}
WEIR_MAP(negate, int64_t, int64_t);

static weir_status parse(weir_string text, int64_t *out) {
    if (weir_equal(text, weir_text("later"))) {
        return weir_fail_temporarily("try later");
    }
    assert(!weir_equal(text, weir_text("crash")) && "crashed on purpose");
    size_t digits = 0;
    while (digits < text.length && digits < 9 && isdigit((unsigned char)text.data[digits])) {
        *out = *out * 10 + (text.data[digits++] - '0');
    }
    if (digits == 0 || digits < text.length) {
        return weir_fail("not a number: %.*s", (int)text.length, text.data);
    }
    return WEIR_OK;
}
WEIR_MAP(parse, weir_string, int64_t);

static weir_status is_even(int64_t number, bool *keep) {
    *keep = number % 2 == 0;
    return WEIR_OK;
}
WEIR_FILTER(is_even, int64_t);

WEIR_RECORD(bounds, (int64_t, least), (maybe_int64, most));

static weir_status within(int64_t number, bool *keep, const bounds *config) {
    *keep = number >= config->least && (!config->most.present || number <= config->most.value);
    return WEIR_OK;
}
WEIR_FILTER(within, int64_t, WEIR_CONFIG(bounds));

static weir_status words(weir_string line, WEIR_EMITTER(count) out) {
    for (size_t start = 0, end = 0; start < line.length; start = ++end) {
        while (end < line.length && line.data[end] != ' ') {
            end++;
        }
        weir_string word = {line.data + start, end - start};
        if (weir_equal(word, weir_text("!"))) {
            return weir_fail("bad word");
        }
        if (word.length > 0) {
            weir_emit(out, (count){word, 1});
        }
    }
    return WEIR_OK;
}
WEIR_FLAT_MAP(words, weir_string, count);

static weir_status copies(int64_t number, WEIR_EMITTER(int64_t) out) {
    for (int64_t made = 0; made < number; made++) {
        weir_emit(out, number);
    }
    return WEIR_OK;
}
WEIR_FLAT_MAP(copies, int64_t, int64_t);

static weir_status add(count *total, count next) {
    total->n += next.n;
    return next.n < 0 ? weir_fail("negative count") : WEIR_OK;
}
WEIR_REDUCE(add, count);

static weir_status concatenate(note *total, note next) {
    total->text = weir_concat(total->text, next.text);
    return WEIR_OK;
}
WEIR_REDUCE(concatenate, note);

static int64_t remainder_of(int64_t number, int64_t divisor) {
    return (number % divisor + divisor) % divisor;
}

static weir_status last_digit(int64_t number, int64_t *key) {
    *key = remainder_of(number, 10);
    return WEIR_OK;
}
WEIR_KEY(last_digit, int64_t, int64_t);

static weir_status by_remainder(int64_t key, uint32_t partitions, uint32_t *partition) {
    *partition = (uint32_t)remainder_of(key, partitions);
    return WEIR_OK;
}
WEIR_PARTITION(by_remainder, int64_t);

WEIR_RECORD(label_config, (weir_string, prefix));

typedef struct {
    weir_string start;
    int64_t seen;
} labeller;

static weir_status open_labeller(labeller *own, label_config config, weir_subtask subtask) {
    if (config.prefix.length == 0) {
        return weir_fail("empty prefix");
    }
    own->start = weir_concat(config.prefix, weir_format(" %" PRIu32 "/%" PRIu32, subtask.index, subtask.count));
    return WEIR_OK;
}

static weir_status close_labeller(labeller *own) {
    printf("closed after %" PRId64 "\n", own->seen);
    return WEIR_OK;
}

static weir_status label(int64_t number, weir_string *out, labeller *own) {
    own->seen++;
    *out = weir_concat(own->start, weir_format(" %" PRId64, number));
    return WEIR_OK;
}
WEIR_MAP(label, int64_t, weir_string, WEIR_OPEN(labeller, label_config, open_labeller, close_labeller));
