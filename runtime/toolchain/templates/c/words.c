// Counts words. `job.yaml` names these functions.

#include <ctype.h>
#include <weir.h>

WEIR_RECORD(count, (weir_string, word), (int64_t, n));

static weir_status split(weir_string line, WEIR_EMITTER(count) out) {
    // A copy that may be changed. Weir frees it after this record.
    char *lower = weir_c_string(line);
    for (size_t start = 0, end = 0; start < line.length; start = ++end) {
        for (; end < line.length && !isspace((unsigned char)lower[end]); end++) {
            lower[end] = (char)tolower((unsigned char)lower[end]);
        }
        if (end > start) {
            weir_emit(out, (count){.word = {lower + start, end - start}, .n = 1});
        }
    }
    return WEIR_OK;
}
WEIR_FLAT_MAP(split, weir_string, count);

static weir_status add(count *total, count next) {
    total->n += next.n;
    return WEIR_OK;
}
WEIR_REDUCE(add, count);
