// What is done once for a batch, by walking its type: describing it, measuring its columns, and naming a field.

#include "weir/columns.h"

/// An optional has the column of its value.
static const weir_type *required(const weir_type *type) {
    return type->kind == WEIR_TYPE_OPTIONAL ? type->members[0].type : type;
}

static size_t column_count(const weir_type *type) {
    int count = type->columns + weir_first_column(type);
    return (size_t)count;
}

/// Returns the field after those that it has filled in.
static weir_field *describe(weir_member member, weir_field *field) {
    const weir_type *type = required(member.type);
    *field++ =
        (weir_field){weir_text(member.name), (uint8_t)type->kind, type != member.type, (uint32_t)type->member_count};
    for (size_t at = 0; at < type->member_count; at++) {
        field = describe(type->members[at], field);
    }
    return field;
}

weir_shape weir_shape_of(const weir_type *type, weir_arena *arena) {
    if (type == NULL) {
        return (weir_shape){0};
    }
    weir_field *fields = weir_take(arena, (size_t)type->columns, sizeof *fields);
    describe((weir_member){"value", type}, fields);
    return (weir_shape){type->kind != WEIR_TYPE_STRUCT, fields - weir_first_column(type), column_count(type)};
}

static weir_bytes first_bytes(weir_buffer *buffer, size_t length) {
    return (weir_bytes){length > 0 ? weir_reserve(buffer, length) : NULL, length};
}

static void measure(const weir_type *declared, weir_builder *builders, weir_column *columns, int at, size_t rows) {
    const weir_type *type = required(declared);
    weir_column column = {0};
    if (type != declared) {
        column.validity = first_bytes(&builders[at].validity, (rows + 7) / 8);
    }
    switch (type->kind) {
    case WEIR_TYPE_STRUCT:
        break;
    case WEIR_TYPE_BOOL:
        column.values = first_bytes(&builders[at].values, (rows + 7) / 8);
        break;
    case WEIR_TYPE_STRING:
    case WEIR_TYPE_BYTES:
    case WEIR_TYPE_JSON:
    case WEIR_TYPE_LIST:
        column.offsets.length = (rows + 1) * sizeof(uint32_t);
        column.offsets.data = weir_reserve(&builders[at].offsets, column.offsets.length);
        rows = weir_index(column.offsets.data, rows);
        column.values = first_bytes(&builders[at].values, type->kind == WEIR_TYPE_LIST ? 0 : rows);
        break;
    default:
        column.values = first_bytes(&builders[at].values, rows * type->size);
    }
    if (at >= 0) {
        columns[at] = column;
    }
    at++;
    for (size_t member = 0; member < type->member_count; member++) {
        measure(type->members[member].type, builders, columns, at, rows);
        at += type->members[member].type->columns;
    }
}

weir_batch weir_batch_of(const weir_type *type, weir_writer written, weir_arena *arena) {
    weir_column *columns = weir_take(arena, column_count(type), sizeof *columns);
    measure(type, written.columns, columns, weir_first_column(type), written.rows);
    return (weir_batch){(uint32_t)written.rows, columns, column_count(type)};
}

weir_status weir_error_of(const weir_type *type, weir_fault fault) {
    weir_string path = weir_text(type->kind == WEIR_TYPE_STRUCT ? "" : "value");
    for (int ahead = fault.column - weir_first_column(type); ahead > 0;) {
        type = required(type);
        const weir_member *member = type->members;
        for (ahead--; ahead >= member->type->columns; member++) {
            ahead -= member->type->columns;
        }
        if (type->kind == WEIR_TYPE_STRUCT) {
            path = weir_format("%s%s%s", path.data, path.length > 0 ? "." : "", member->name);
        }
        type = member->type;
    }
    weir_place at = fault.place;
    return weir_error_at(false, at.file, at.line, at.function, "the field `%s` is %s", path.data, fault.problem);
}
