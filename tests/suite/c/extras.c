// What only some SDKs can do, for `tests/e2e/languages.rs`.

#include <weir.h>

static weir_status spoil(weir_string text, WEIR_EMITTER(weir_string) out) {
    weir_emit(out, weir_concat(text, weir_text("\xff"))); // The error's place.
    return WEIR_OK;
}
WEIR_FLAT_MAP(spoil, weir_string, weir_string);
