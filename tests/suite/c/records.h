// The records of the SDK suite.

#ifndef RECORDS_H
#define RECORDS_H

#include <weir.h>

WEIR_RECORD(count, (weir_string, word), (int64_t, n));
WEIR_RECORD(note, (weir_string, word), (weir_string, text));

WEIR_OPTIONAL(maybe_bool, bool);
WEIR_OPTIONAL(maybe_int32, int32_t);
WEIR_OPTIONAL(maybe_int64, int64_t);
WEIR_OPTIONAL(maybe_double, double);
WEIR_OPTIONAL(maybe_string, weir_string);
WEIR_OPTIONAL(maybe_bytes, weir_bytes);
WEIR_OPTIONAL(maybe_timestamp, weir_timestamp);
WEIR_OPTIONAL(maybe_json, weir_json);

WEIR_RECORD(place, (weir_string, city), (maybe_int32, zip));
WEIR_LIST(places, place);
WEIR_LIST(strings, weir_string);
WEIR_LIST(numbers, int64_t);
WEIR_LIST(table, numbers);
WEIR_RECORD(whole, (bool, flag), (int32_t, small), (int64_t, big), (double, ratio), (weir_string, text),
            (weir_bytes, data), (weir_timestamp, at), (weir_json, doc), (strings, tags), (table, grid), (place, place),
            (places, stops));

WEIR_RECORD(sparse_place, (maybe_string, city), (maybe_int32, zip));
WEIR_OPTIONAL(maybe_place, sparse_place);
WEIR_LIST(sparse_places, maybe_place);
WEIR_OPTIONAL(maybe_places, sparse_places);
WEIR_LIST(sparse_strings, maybe_string);
WEIR_OPTIONAL(maybe_strings, sparse_strings);
WEIR_LIST(sparse_numbers, maybe_int64);
WEIR_OPTIONAL(maybe_numbers, sparse_numbers);
WEIR_LIST(sparse_table, maybe_numbers);
WEIR_OPTIONAL(maybe_table, sparse_table);
WEIR_RECORD(sparse, (maybe_bool, flag), (maybe_int32, small), (maybe_int64, big), (maybe_double, ratio),
            (maybe_string, text), (maybe_bytes, data), (maybe_timestamp, at), (maybe_json, doc), (maybe_strings, tags),
            (maybe_table, grid), (maybe_place, place), (maybe_places, stops));

#endif
