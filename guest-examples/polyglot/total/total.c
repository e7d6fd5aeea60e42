// Sums the bytes that each section has sent.

#include <weir.h>

WEIR_RECORD(traffic, (weir_string, section), (int64_t, size));

static weir_status add(traffic *total, traffic next) {
    total->size += next.size;
    return WEIR_OK;
}
WEIR_REDUCE(add, traffic);
