// Tells the host why the instance is about to trap: a failed `assert`, or arithmetic that C leaves undefined.

#include "../weir/memory.h"
#include "../weir/text.h"

#include <stdio.h>

__attribute__((import_module("weir:functions/host@0.1.0"), import_name("explain-trap"))) void
weir_explain_trap(const char *reason, size_t length);

/// Where the compiler's sanitizer says that a check has failed.
typedef struct {
    const char *file;
    uint32_t line, column;
} place;

/// It takes no memory, since the lack of that may be the reason.
void weir_trap(const char *reason) {
    (void)fflush(stdout);
    weir_explain_trap(reason, weir_utf8_length(weir_text(reason)));
    __builtin_trap();
}

/// `weir build` has `assert` call this.
_Noreturn void weir_fail_assertion(const char *condition, const char *file, int line, const char *function) {
    weir_trap(weir_format("failed an assertion at %s:%d in %s: %s", file, line, function, condition).data);
}

#define HANDLE(check, fault, ...)                                                          \
    _Noreturn void __ubsan_handle_##check##_abort(const place *at, __VA_ARGS__) {          \
        weir_trap(weir_format(fault " at %s:%u:%u", at->file, at->line, at->column).data); \
    }
#define OPERAND(name) __attribute__((unused)) uintptr_t name

HANDLE(add_overflow, "overflowed in an addition", OPERAND(left), OPERAND(right))
HANDLE(sub_overflow, "overflowed in a subtraction", OPERAND(left), OPERAND(right))
HANDLE(mul_overflow, "overflowed in a multiplication", OPERAND(left), OPERAND(right))
HANDLE(negate_overflow, "overflowed in a negation", OPERAND(value))
HANDLE(divrem_overflow, "divided by zero, or overflowed in a division,", OPERAND(left), OPERAND(right))
HANDLE(float_cast_overflow, "turned a floating-point number into an integer that cannot hold it", OPERAND(value))
