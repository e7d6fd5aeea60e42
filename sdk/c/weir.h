// Weir's SDK for C: all that a project uses. The headers under `weir/` are its workings.
//
//     WEIR_RECORD(count, (weir_string, word), (int64_t, n));
//
//     static weir_status add(count *total, count next) {
//         total->n += next.n;
//         return WEIR_OK;
//     }
//     WEIR_REDUCE(add, count);
//
// Weir owns what a function gets, and copies what it gives. A function frees neither.

#ifndef WEIR_H
#define WEIR_H

#include "weir/define_function.h"
#include "weir/define_type.h"
#include "weir/values.h"

// A type is one word: `bool`, `int32_t`, `int64_t`, `double`, `weir_string`, `weir_bytes`, `weir_timestamp`,
// `weir_json`, or one that these three macros define.

/// Defines a struct. Each field is `(TYPE, NAME)`, or `(TYPE, NAME, "its name in the job")`.
#define WEIR_RECORD(Record, ...) WEIR_RECORD_(Record, __VA_ARGS__)

/// Defines `struct { const Item *items; size_t length; }`.
#define WEIR_LIST(List, Item) WEIR_LIST_(List, Item)

/// Defines `struct { bool present; Value value; }`, for what may be null.
#define WEIR_OPTIONAL(Optional, Value) WEIR_OPTIONAL_(Optional, Value)

// Each of these follows a function, and exports it under its name. A last argument may be `WEIR_CONFIG` or `WEIR_OPEN`.

/// `weir_status name(In record, Out *out)`, where `*out` starts as zeros.
#define WEIR_MAP(name, In, Out, ...) WEIR_ONE_FOR_EACH_(name, WEIR_KIND_MAP, In, Out, __VA_ARGS__)

/// `weir_status name(In record, Key *key)`
#define WEIR_KEY(name, In, Key, ...) WEIR_ONE_FOR_EACH_(name, WEIR_KIND_KEY, In, Key, __VA_ARGS__)

/// `weir_status name(Old stored, New *out)`
#define WEIR_MIGRATE(name, Old, New) WEIR_ONE_FOR_EACH_(name, WEIR_KIND_MIGRATE, Old, New, )

/// `weir_status name(In record, bool *keep)`, where `*keep` starts as false.
#define WEIR_FILTER(name, In, ...) WEIR_FILTER_(name, In, __VA_ARGS__)

/// `weir_status name(In record, WEIR_EMITTER(Out) out)`
#define WEIR_FLAT_MAP(name, In, Out, ...) WEIR_FLAT_MAP_(name, In, Out, __VA_ARGS__)

/// `weir_status name(Total *total, Total next)`. If it fails, its changes to `*total` are undone.
#define WEIR_REDUCE(name, Total, ...) WEIR_REDUCE_(name, Total, __VA_ARGS__)

/// `weir_status name(Key key, uint32_t partitions, uint32_t *partition)`
#define WEIR_PARTITION(name, Key, ...) WEIR_PARTITION_(name, Key, __VA_ARGS__)

/// Gives a function the last parameter `const Config *config`, with its step's `config`.
#define WEIR_CONFIG(Config) (WEIR_CONFIGURED_, const Config, Config)

/// Gives a function the last parameter `Own *own`, of any type. It starts as zeros, and is then set up by
/// `weir_status open(Own *own, Config config, weir_subtask subtask)`. After the last record comes
/// `weir_status close(Own *own)`, unless that is `NULL`. `Config` may be `weir_no_config`.
#define WEIR_OPEN(Own, Config, open, close) (WEIR_OPENED_, Own, Config, open, close)

/// The type of what a flat_map emits to.
#define WEIR_EMITTER(Type) WEIR_OF(emitter, Type)

/// Emits a value. It is copied at once, so it may point to a local variable.
#define weir_emit(emitter, ...) (emitter).emit((emitter).to, (weir_place){__FILE__, __LINE__, __func__}, __VA_ARGS__)

/// For tests, the type of a list with `items` and `length`, which starts as `{0}`.
#define WEIR_EMITTED(Type) WEIR_OF(emitted, Type)

/// For tests, an emitter that appends to the `WEIR_EMITTED(Type)` at a pointer.
#define WEIR_EMIT_INTO(Type, emitted) WEIR_OF(emit_into, Type)(emitted)

#endif
