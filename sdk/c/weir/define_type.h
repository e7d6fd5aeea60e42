// What the macros that define types expand to, and the types that are built in.
//
// Whatever belongs to a type is found by its name, as `weir_type_of_count`. Parameters end in `_`, since a user's type
// may have any plain name.

#ifndef WEIR_DEFINE_TYPE_H
#define WEIR_DEFINE_TYPE_H

#include "nested.h"

// Two steps, so that `bool` is the same name wherever it is a macro.
#define WEIR_OF(what, name) WEIR_PASTE_(what, name)
#define WEIR_PASTE_(what, name) weir_##what##_of_##name
#define WEIR_TYPE(Type) (&WEIR_OF(type, Type))

// Applies a macro to each field, of up to 256. The usual way, by rescanning, puts hundreds of notes under each of GCC's
// errors.
#define WEIR_ONE_(apply, ...) __VA_OPT__(apply __VA_ARGS__)
#define WEIR_FOUR_(f, a, b, c, d, ...) WEIR_ONE_(f, a) WEIR_ONE_(f, b) WEIR_ONE_(f, c) WEIR_ONE_(f, d)
#define WEIR_FIFTH_ON_(a, b, c, d, ...) __VA_ARGS__
#define WEIR_DROP_4_(...) WEIR_FIFTH_ON_(__VA_ARGS__, , , , )
#define WEIR_DROP_16_(...) WEIR_DROP_4_(WEIR_DROP_4_(WEIR_DROP_4_(WEIR_DROP_4_(__VA_ARGS__))))
#define WEIR_DROP_64_(...) WEIR_DROP_16_(WEIR_DROP_16_(WEIR_DROP_16_(WEIR_DROP_16_(__VA_ARGS__))))
#define WEIR_EACH_4_(f, ...) WEIR_FOUR_(f, __VA_ARGS__, , , , )
#define WEIR_EACH_8_(f, ...) WEIR_EACH_4_(f, __VA_ARGS__) WEIR_EACH_4_(f, WEIR_DROP_4_(__VA_ARGS__))
#define WEIR_EACH_16_(f, ...) WEIR_EACH_8_(f, __VA_ARGS__) WEIR_EACH_8_(f, WEIR_DROP_4_(WEIR_DROP_4_(__VA_ARGS__)))
#define WEIR_EACH_32_(f, ...) WEIR_EACH_16_(f, __VA_ARGS__) WEIR_EACH_16_(f, WEIR_DROP_16_(__VA_ARGS__))
#define WEIR_EACH_64_(f, ...) WEIR_EACH_32_(f, __VA_ARGS__) WEIR_EACH_32_(f, WEIR_DROP_16_(WEIR_DROP_16_(__VA_ARGS__)))
#define WEIR_EACH_128_(f, ...) WEIR_EACH_64_(f, __VA_ARGS__) WEIR_EACH_64_(f, WEIR_DROP_64_(__VA_ARGS__))
#define WEIR_EACH_(f, ...) WEIR_EACH_128_(f, __VA_ARGS__) WEIR_EACH_128_(f, WEIR_DROP_64_(WEIR_DROP_64_(__VA_ARGS__)))
#define WEIR_HEAD_(first, ...) first

// A known type has declared this array with its length. For any other, it has none here, and so matches every length.
#define WEIR_IS_KNOWN_(Type)                                                                                    \
    extern char WEIR_OF(mark, Type)[];                                                                          \
    _Static_assert(_Generic(&WEIR_OF(mark, Type), char (*)[2]: 0, default: 1),                                  \
                   "Weir does not know the type `" #Type "`. Use bool, int32_t, int64_t, double, weir_string, " \
                   "weir_bytes, weir_timestamp, weir_json, or a type from WEIR_RECORD, WEIR_LIST or WEIR_OPTIONAL");

// All that every type has. It ends without its semicolon, which the user writes.
#define WEIR_TYPE_(Type, type_kind, column_count, ...)                                                           \
    enum { WEIR_OF(columns, Type) = (column_count), WEIR_OF(kind, Type) = (type_kind) };                         \
    static const weir_type WEIR_OF(type, Type) = {type_kind, sizeof(Type), WEIR_OF(columns, Type), __VA_ARGS__}; \
    typedef struct {                                                                                             \
        void (*emit)(void *, weir_place, Type);                                                                  \
        void *to;                                                                                                \
    } WEIR_OF(emitter, Type);                                                                                    \
    typedef struct {                                                                                             \
        const Type *items;                                                                                       \
        size_t length;                                                                                           \
    } WEIR_OF(emitted, Type);                                                                                    \
    WEIR_INLINE void WEIR_OF(collect, Type)(void *to_, weir_place place_, Type value_) {                         \
        (void)place_;                                                                                            \
        weir_collect(WEIR_TYPE(Type), to_, &value_);                                                             \
    }                                                                                                            \
    WEIR_INLINE WEIR_OF(emitter, Type) WEIR_OF(emit_into, Type)(WEIR_OF(emitted, Type) * to_) {                  \
        return (WEIR_OF(emitter, Type)){WEIR_OF(collect, Type), to_};                                            \
    }                                                                                                            \
    extern char WEIR_OF(mark, Type)[1]

WEIR_TYPE_(bool, WEIR_TYPE_BOOL, 1, NULL, 0, weir_read_flag, weir_write_flag, weir_keep_nothing);
WEIR_TYPE_(int32_t, WEIR_TYPE_INT32, 1, NULL, 0, weir_read_4, weir_write_4, weir_keep_nothing);
WEIR_TYPE_(int64_t, WEIR_TYPE_INT64, 1, NULL, 0, weir_read_8, weir_write_8, weir_keep_nothing);
WEIR_TYPE_(double, WEIR_TYPE_FLOAT64, 1, NULL, 0, weir_read_8, weir_write_8, weir_keep_nothing);
WEIR_TYPE_(weir_timestamp, WEIR_TYPE_TIMESTAMP, 1, NULL, 0, weir_read_8, weir_write_8, weir_keep_nothing);
WEIR_TYPE_(weir_string, WEIR_TYPE_STRING, 1, NULL, 0, weir_read_span, weir_write_text, weir_keep_span);
WEIR_TYPE_(weir_bytes, WEIR_TYPE_BYTES, 1, NULL, 0, weir_read_span, weir_write_binary, weir_keep_span);
WEIR_TYPE_(weir_json, WEIR_TYPE_JSON, 1, NULL, 0, weir_read_span, weir_write_document, weir_keep_span);

// The heads of a nested type's three functions, and the type that has them.
#define WEIR_READ_(Type)                                                                                  \
    WEIR_INLINE void WEIR_OF(read, Type)(void *value_, const weir_column *columns_, int at_, size_t row_, \
                                         weir_arena *arena_)
#define WEIR_WRITE_(Type) \
    WEIR_INLINE void WEIR_OF(write, Type)(const void *value_, weir_writer *out_, int at_, size_t row_)
#define WEIR_KEEP_(Type) WEIR_INLINE bool WEIR_OF(keep, Type)(void *value_, const void *before_, weir_arena *arena_)
#define WEIR_NESTED_(Type, kind, column_count, ...)                                                                   \
    static const weir_member WEIR_OF(members, Type)[] = {__VA_ARGS__};                                                \
    WEIR_TYPE_(Type, kind, column_count, WEIR_OF(members, Type), sizeof WEIR_OF(members, Type) / sizeof(weir_member), \
               WEIR_OF(read, Type), WEIR_OF(write, Type), WEIR_OF(keep, Type))

#define WEIR_LIST_(List, Item)                                                 \
    WEIR_IS_KNOWN_(Item)                                                       \
    typedef struct {                                                           \
        const Item *items;                                                     \
        size_t length;                                                         \
    } List;                                                                    \
    WEIR_READ_(List) {                                                         \
        weir_read_items(WEIR_TYPE(Item), value_, columns_, at_, row_, arena_); \
    }                                                                          \
    WEIR_WRITE_(List) {                                                        \
        weir_write_items(WEIR_TYPE(Item), value_, out_, at_, row_);            \
    }                                                                          \
    WEIR_KEEP_(List) {                                                         \
        return weir_keep_items(WEIR_TYPE(Item), value_, before_, arena_);      \
    }                                                                          \
    WEIR_NESTED_(List, WEIR_TYPE_LIST, 1 + WEIR_OF(columns, Item), {"item", WEIR_TYPE(Item)})

#define WEIR_OPTIONAL_(Optional, Value)                                                                       \
    WEIR_IS_KNOWN_(Value)                                                                                     \
    _Static_assert((int)WEIR_OF(kind, Value) != (int)WEIR_TYPE_OPTIONAL, "`" #Value "` is optional already"); \
    typedef struct {                                                                                          \
        bool present;                                                                                         \
        Value value;                                                                                          \
    } Optional;                                                                                               \
    WEIR_READ_(Optional) {                                                                                    \
        weir_read_maybe(WEIR_TYPE(Value), offsetof(Optional, value), value_, columns_, at_, row_, arena_);    \
    }                                                                                                         \
    WEIR_WRITE_(Optional) {                                                                                   \
        weir_write_maybe(WEIR_TYPE(Value), offsetof(Optional, value), value_, out_, at_, row_);               \
    }                                                                                                         \
    WEIR_KEEP_(Optional) {                                                                                    \
        return weir_keep_maybe(WEIR_TYPE(Value), offsetof(Optional, value), value_, before_, arena_);         \
    }                                                                                                         \
    WEIR_NESTED_(Optional, WEIR_TYPE_OPTIONAL, WEIR_OF(columns, Value), {"value", WEIR_TYPE(Value)})

#define WEIR_CHECK_FIELD_(Type, ...) WEIR_IS_KNOWN_(Type)
#define WEIR_DECLARE_FIELD_(Type, name, ...) Type name;
#define WEIR_DESCRIBE_FIELD_(Type, name, ...) {WEIR_HEAD_(__VA_OPT__(__VA_ARGS__, ) #name, ), WEIR_TYPE(Type)},
#define WEIR_COUNT_FIELD_(Type, ...) +WEIR_OF(columns, Type)
#define WEIR_READ_FIELD_(Type, name, ...)                                   \
    WEIR_TYPE(Type)->read(&record_->name, columns_, at_ + 1, row_, arena_); \
    at_ += WEIR_OF(columns, Type);
#define WEIR_WRITE_FIELD_(Type, name, ...)                                                \
    WEIR_TYPE(Type)->write(record_ != NULL ? &record_->name : NULL, out_, at_ + 1, row_); \
    at_ += WEIR_OF(columns, Type);
#define WEIR_KEEP_FIELD_(Type, name, ...) \
    moved_ |= WEIR_TYPE(Type)->keep(&record_->name, old_ != NULL ? &old_->name : NULL, arena_);

#define WEIR_RECORD_(Record, ...)                                                        \
    WEIR_EACH_(WEIR_CHECK_FIELD_, __VA_ARGS__)                                           \
    typedef struct {                                                                     \
        WEIR_EACH_(WEIR_DECLARE_FIELD_, __VA_ARGS__)                                     \
    } Record;                                                                            \
    WEIR_READ_(Record) {                                                                 \
        Record *record_ = value_;                                                        \
        WEIR_EACH_(WEIR_READ_FIELD_, __VA_ARGS__)                                        \
    }                                                                                    \
    WEIR_WRITE_(Record) {                                                                \
        const Record *record_ = value_;                                                  \
        WEIR_EACH_(WEIR_WRITE_FIELD_, __VA_ARGS__)                                       \
    }                                                                                    \
    WEIR_KEEP_(Record) {                                                                 \
        Record *record_ = value_;                                                        \
        const Record *old_ = before_;                                                    \
        bool moved_ = false;                                                             \
        WEIR_EACH_(WEIR_KEEP_FIELD_, __VA_ARGS__)                                        \
        return moved_;                                                                   \
    }                                                                                    \
    WEIR_NESTED_(Record, WEIR_TYPE_STRUCT, 1 WEIR_EACH_(WEIR_COUNT_FIELD_, __VA_ARGS__), \
                 WEIR_EACH_(WEIR_DESCRIBE_FIELD_, __VA_ARGS__))

#endif
