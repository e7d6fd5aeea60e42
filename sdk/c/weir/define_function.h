// What a macro that exports a function expands to: a check of the signature, a step that calls it, and a loop.

#ifndef WEIR_DEFINE_FUNCTION_H
#define WEIR_DEFINE_FUNCTION_H

#include "define_type.h"
#include "fold.h"

// `WEIR_CONFIG` and `WEIR_OPEN` give a tuple: a macro that defines the function's life, then that macro's arguments.
#define WEIR_APPLY_(macro, ...) macro(__VA_ARGS__)
#define WEIR_SPREAD_(...) __VA_ARGS__
#define WEIR_OWN_TYPE_(define, Own, ...) Own
#define WEIR_LIFE_(name, define, ...) define(name, __VA_ARGS__)
#define WEIR_QUOTE_(...) #__VA_ARGS__

#define WEIR_HAS_SIGNATURE_(name, ...)                                          \
    _Static_assert(_Generic(name, weir_status (*)(__VA_ARGS__): 1, default: 0), \
                   "expected `weir_status " #name "(" WEIR_QUOTE_(__VA_ARGS__) ")`");

// `weir_no_config` stands in for a type only as a config.
WEIR_INLINE void weir_read_nothing(void *value, const weir_column *columns, int at, size_t row, weir_arena *arena) {
    (void)columns, (void)at, (void)row, (void)arena;
    *(weir_no_config *)value = (weir_no_config){0};
}
extern char WEIR_OF(mark, weir_no_config)[1];
__attribute__((unused)) static const weir_type WEIR_OF(type, weir_no_config) = {
    .kind = WEIR_TYPE_STRUCT, .columns = 1, .read = weir_read_nothing};

#define WEIR_CONFIGURED_(name, Own, Config)                                               \
    WEIR_IS_KNOWN_(Config)                                                                \
    static Config WEIR_OF(own, name);                                                     \
    static weir_status WEIR_OF(open, name)(weir_batch config_, weir_subtask subtask_) {   \
        (void)subtask_;                                                                   \
        weir_read_row(WEIR_TYPE(Config), &WEIR_OF(own, name), config_, 0, &weir_scratch); \
        return WEIR_OK;                                                                   \
    }                                                                                     \
    static const weir_life WEIR_OF(life, name) = {WEIR_TYPE(Config), WEIR_OF(open, name), NULL};

#define WEIR_OPENED_(name, Own, Config, set_up, tear_down)                                \
    WEIR_IS_KNOWN_(Config)                                                                \
    WEIR_HAS_SIGNATURE_(set_up, Own *, Config, weir_subtask)                              \
    _Static_assert(_Generic(tear_down, weir_status (*)(Own *): 1, void *: 1, default: 0), \
                   "expected `weir_status " #tear_down "(" #Own " *)`, or NULL");         \
    static Own WEIR_OF(own, name);                                                        \
    static weir_status WEIR_OF(open, name)(weir_batch config_, weir_subtask subtask_) {   \
        Config settings_;                                                                 \
        weir_read_row(WEIR_TYPE(Config), &settings_, config_, 0, &weir_scratch);          \
        return set_up(&WEIR_OF(own, name), settings_, subtask_);                          \
    }                                                                                     \
    static weir_status WEIR_OF(close, name)(void) {                                       \
        weir_status (*close_)(Own *) = tear_down;                                         \
        return close_ != NULL ? close_(&WEIR_OF(own, name)) : WEIR_OK;                    \
    }                                                                                     \
    static const weir_life WEIR_OF(life, name) = {WEIR_TYPE(Config), WEIR_OF(open, name), WEIR_OF(close, name)};

// `parameters` and `arguments` are in brackets, and lack the last one that `WEIR_CONFIG` or `WEIR_OPEN` adds.
// The descriptor is not static, so that two functions of one name do not link.
#define WEIR_FUNCTION_(name, kind, In, Out, run_rows, parameters, arguments, ...)                              \
    WEIR_APPLY_(WEIR_HAS_SIGNATURE_, name, WEIR_SPREAD_ parameters __VA_OPT__(, WEIR_OWN_TYPE_ __VA_ARGS__ *)) \
    __VA_OPT__(WEIR_APPLY_(WEIR_LIFE_, name, WEIR_SPREAD_ __VA_ARGS__))                                        \
    WEIR_INLINE weir_status WEIR_OF(step, name)(const void *record_, void *result_, const weir_call *call_) {  \
        (void)call_;                                                                                           \
        return name(WEIR_SPREAD_ arguments __VA_OPT__(, &WEIR_OF(own, name)));                                 \
    }                                                                                                          \
    static const weir_outcome *WEIR_OF(loop, name)(const weir_call *call_) {                                   \
        static weir_builder columns_[WEIR_OF(columns, Out)];                                                   \
        In record_;                                                                                            \
        Out result_, before_;                                                                                  \
        weir_place place_ = {__FILE__, __LINE__, #name};                                                       \
        weir_begin_call();                                                                                     \
        return run_rows((weir_loop){WEIR_TYPE(In), WEIR_TYPE(Out), &record_, &result_, &before_, columns_,     \
                                    WEIR_OF(step, name), place_},                                              \
                        call_);                                                                                \
    }                                                                                                          \
    extern weir_function WEIR_OF(function, name);                                                              \
    __attribute__((constructor)) static void WEIR_OF(export, name)(void) {                                     \
        WEIR_OF(function, name).next = weir_functions;                                                         \
        weir_functions = &WEIR_OF(function, name);                                                             \
    }                                                                                                          \
    weir_function WEIR_OF(function, name) = {#name,                                                            \
                                             kind,                                                             \
                                             WEIR_TYPE(In),                                                    \
                                             WEIR_TYPE(Out),                                                   \
                                             .run = WEIR_OF(loop, name),                                       \
                                             __VA_OPT__(.life = &WEIR_OF(life, name))}

#define WEIR_ONE_FOR_EACH_(name, kind, In, Out, ...) \
    WEIR_IS_KNOWN_(In)                               \
    WEIR_IS_KNOWN_(Out)                              \
    WEIR_FUNCTION_(name, kind, In, Out, weir_map_rows, (In, Out *), (*(const In *)record_, result_), __VA_ARGS__)

#define WEIR_FILTER_(name, In, ...)                                                                                   \
    WEIR_IS_KNOWN_(In)                                                                                                \
    WEIR_FUNCTION_(name, WEIR_KIND_FILTER, In, bool, weir_filter_rows, (In, bool *), (*(const In *)record_, result_), \
                   __VA_ARGS__)

#define WEIR_PARTITION_(name, Key, ...)                                                                 \
    WEIR_IS_KNOWN_(Key)                                                                                 \
    WEIR_FUNCTION_(name, WEIR_KIND_PARTITION, Key, int32_t, weir_map_rows, (Key, uint32_t, uint32_t *), \
                   (*(const Key *)record_, call_->partitions, result_), __VA_ARGS__)

#define WEIR_REDUCE_(name, Total, ...)                                                     \
    WEIR_IS_KNOWN_(Total)                                                                  \
    WEIR_FUNCTION_(name, WEIR_KIND_REDUCE, Total, Total, weir_fold_rows, (Total *, Total), \
                   (result_, *(const Total *)record_), __VA_ARGS__)

#define WEIR_FLAT_MAP_(name, In, Out, ...)                                                             \
    WEIR_IS_KNOWN_(In)                                                                                 \
    WEIR_IS_KNOWN_(Out)                                                                                \
    WEIR_INLINE void WEIR_OF(emit, name)(void *to_, weir_place place_, Out value_) {                   \
        weir_emit_row(WEIR_TYPE(Out), &value_, to_, place_);                                           \
    }                                                                                                  \
    WEIR_FUNCTION_(name, WEIR_KIND_FLAT_MAP, In, Out, weir_flat_map_rows, (In, WEIR_OF(emitter, Out)), \
                   (*(const In *)record_, (WEIR_OF(emitter, Out)){WEIR_OF(emit, name), result_}), __VA_ARGS__)

#endif
