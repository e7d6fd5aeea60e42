// The benchmark's word count, written as a user would.

#include <ctype.h>
#include <weir.h>

WEIR_RECORD(count, (weir_string, word), (int64_t, n));

static weir_status split(weir_string line, WEIR_EMITTER(count) out) {
    for (size_t start = 0, end = 0; start < line.length; start = ++end) {
        while (end < line.length && !isspace((unsigned char)line.data[end])) {
            end++;
        }
        if (end > start) {
            weir_emit(out, (count){.word = {line.data + start, end - start}, .n = 1});
        }
    }
    return WEIR_OK;
}
WEIR_FLAT_MAP(split, weir_string, count);

static weir_status add_counts(count *total, count next) {
    total->n += next.n;
    return WEIR_OK;
}
WEIR_REDUCE(add_counts, count);
