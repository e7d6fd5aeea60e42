// Making texts and errors, and checking UTF-8.

#include "weir/text.h"
#include "weir/memory.h"

#include <stdarg.h>
#include <stdio.h>

/// The host shows 4096 bytes of an error, which must include its place.
enum { MESSAGE_BYTES = 3500 };

weir_string weir_concat(weir_string left, weir_string right) {
    char *joined = weir_take(&weir_scratch, left.length + right.length + 1, 1);
    if (left.length > 0) {
        memcpy(joined, left.data, left.length);
    }
    if (right.length > 0) {
        memcpy(joined + left.length, right.data, right.length);
    }
    joined[left.length + right.length] = '\0';
    return (weir_string){joined, left.length + right.length};
}

char *weir_c_string(weir_string text) {
    return (char *)weir_concat(text, (weir_string){0}).data;
}

__attribute__((format(printf, 1, 0))) static weir_string print(const char *format, va_list arguments) {
    char brief[256];
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(brief, sizeof brief, format, arguments);
    if (length < 0) {
        weir_trap("formatted a text that `printf` cannot print");
    }
    size_t size = (size_t)length + 1;
    char *text = weir_take(&weir_scratch, size, 1);
    if (size <= sizeof brief) {
        memcpy(text, brief, size);
    } else {
        (void)vsnprintf(text, size, format, again);
    }
    va_end(again);
    return (weir_string){text, size - 1};
}

weir_string weir_format(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    weir_string text = print(format, arguments);
    va_end(arguments);
    return text;
}

weir_status weir_error_at(bool temporary, const char *file, int line, const char *function, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    weir_error *error = weir_alloc(1, sizeof *error);
    *error = (weir_error){print(format, arguments).data, temporary, file, line, function};
    va_end(arguments);
    return error;
}

weir_string weir_explain(weir_status error) {
    const char *cut = strlen(error->message) > MESSAGE_BYTES ? "…" : "";
    weir_string text = weir_format("%.*s%s", MESSAGE_BYTES, error->message, cut);
    if (error->file != NULL) {
        text = weir_format("%s\n  at %s:%d in %s", text.data, error->file, error->line, error->function);
    }
    for (size_t at = weir_utf8_length(text); at < text.length;) {
        ((char *)text.data)[at] = '?';
        at += weir_utf8_length((weir_string){text.data + at, text.length - at});
    }
    return text;
}

/// The length of the character beyond ASCII that starts here, or 0 if there is none. See table 3-7 of Unicode.
static size_t character_length(const uint8_t *bytes, size_t left) {
    uint8_t first = bytes[0];
    size_t length = first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
    uint8_t least = first == 0xe0 ? 0xa0 : first == 0xf0 ? 0x90 : 0x80;
    uint8_t most = first == 0xed ? 0x9f : first == 0xf4 ? 0x8f : 0xbf;
    if (first < 0xc2 || first > 0xf4 || length > left || bytes[1] < least || bytes[1] > most) {
        return 0;
    }
    for (size_t at = 2; at < length; at++) {
        if ((bytes[at] & 0xc0) != 0x80) {
            return 0;
        }
    }
    return length;
}

static bool are_eight_ascii(const uint8_t *bytes) {
    uint64_t eight = 0;
    memcpy(&eight, bytes, sizeof eight);
    return (eight & 0x8080808080808080U) == 0;
}

size_t weir_utf8_length(weir_string text) {
    const uint8_t *bytes = (const uint8_t *)text.data;
    size_t at = 0;
    for (size_t step = 1; step > 0 && at < text.length; at += step) {
        size_t left = text.length - at;
        if (bytes[at] >= 0x80) {
            step = character_length(bytes + at, left);
        } else {
            step = left >= 8 && are_eight_ascii(bytes + at) ? 8 : 1;
        }
    }
    return at;
}
