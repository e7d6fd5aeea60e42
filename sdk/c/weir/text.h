// Checks on the text that a function gives. The host would refuse the whole batch for one bad value.

#ifndef WEIR_TEXT_H
#define WEIR_TEXT_H

#include "values.h"

/// How many bytes at the start of a text are whole characters of UTF-8.
size_t weir_utf8_length(weir_string text);

/// Whether a text is one JSON value, leaving aside whether it is UTF-8.
bool weir_is_json(weir_json text);

/// An error as its reader sees it: with its place, and in UTF-8 whatever it held. It lies in memory from `weir_alloc`.
weir_string weir_explain(weir_status error);

#endif
