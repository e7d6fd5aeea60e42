// Tells JSON from other text, by the grammar of RFC 8259. It does not recurse, so values may nest to any depth.

#include "weir/text.h"

// Each function here takes something off the start of `rest`, and says whether that was there.

static bool take_one_of(weir_string *rest, const char *allowed) {
    if (rest->length == 0 || rest->data[0] == '\0' || strchr(allowed, rest->data[0]) == NULL) {
        return false;
    }
    rest->data++;
    rest->length--;
    return true;
}

static bool take_run_of(weir_string *rest, const char *allowed) {
    bool any = false;
    while (take_one_of(rest, allowed)) {
        any = true;
    }
    return any;
}

static bool take_word(weir_string *rest, const char *word) {
    size_t length = strlen(word);
    if (rest->length < length || memcmp(rest->data, word, length) != 0) {
        return false;
    }
    *rest = (weir_string){rest->data + length, rest->length - length};
    return true;
}

/// White space before the token goes in any case.
static bool take_token(weir_string *rest, const char *token) {
    take_run_of(rest, " \t\r\n");
    return take_word(rest, token);
}

static bool take_escape(weir_string *rest) {
    if (!take_word(rest, "u")) {
        return take_one_of(rest, "\"\\/bfnrt");
    }
    int digits = 0;
    while (digits < 4 && take_one_of(rest, "0123456789abcdefABCDEF")) {
        digits++;
    }
    return digits == 4;
}

/// What follows a string's opening quote.
static bool take_rest_of_string(weir_string *rest) {
    while (rest->length > 0) {
        unsigned char next = (unsigned char)*rest->data++;
        rest->length--;
        if (next == '"') {
            return true;
        }
        if (next < ' ' || (next == '\\' && !take_escape(rest))) {
            return false;
        }
    }
    return false;
}

static bool take_number(weir_string *rest) {
    static const char digits[] = "0123456789";
    take_word(rest, "-");
    if (!take_word(rest, "0") && !take_run_of(rest, digits)) {
        return false;
    }
    if (take_word(rest, ".") && !take_run_of(rest, digits)) {
        return false;
    }
    if (!take_one_of(rest, "eE")) {
        return true;
    }
    take_one_of(rest, "+-");
    return take_run_of(rest, digits);
}

static bool take_scalar(weir_string *rest) {
    if (take_token(rest, "\"")) {
        return take_rest_of_string(rest);
    }
    return take_word(rest, "true") || take_word(rest, "false") || take_word(rest, "null") || take_number(rest);
}

static bool take_key(weir_string *rest) {
    return take_token(rest, "\"") && take_rest_of_string(rest) && take_token(rest, ":");
}

bool weir_is_json(weir_json text) {
    // For each array or object that is open, whether it is an object.
    bool *is_object = weir_alloc(text.length + 1, sizeof *is_object);
    size_t depth = 0;
    do {
        if (is_object[depth] && !take_key(&text)) {
            return false;
        }
        bool opens_object = take_token(&text, "{");
        if (opens_object || take_token(&text, "[")) {
            if (!take_token(&text, opens_object ? "}" : "]")) {
                is_object[++depth] = opens_object;
                continue;
            }
        } else if (!take_scalar(&text)) {
            return false;
        }
        while (depth > 0 && take_token(&text, is_object[depth] ? "}" : "]")) {
            depth--;
        }
        if (depth > 0 && !take_token(&text, ",")) {
            return false;
        }
    } while (depth > 0);
    take_token(&text, "");
    return text.length == 0;
}
