// Arrays of values to the host's columns, a whole column at a time. Each value has passed its type's check.

import { concatenate, toUtf8 } from "./encoding.js";
import { widen } from "./types.js";

/**
 * @import { Type } from "./types.js"
 * @import { Batch, Column, Value } from "./wire.js"
 */

export const NO_BYTES = new Uint8Array();

/** What takes the place of a null. @type {Record<string, Value>} */
const BLANKS = {
  bool: false,
  int32: 0,
  int64: 0n,
  float64: 0,
  string: "",
  bytes: NO_BYTES,
  timestamp: 0n,
  json: "",
  list: [],
  struct: null,
};

/** @param {ArrayBufferView} numbers */
export function bytesOf(numbers) {
  return new Uint8Array(numbers.buffer, numbers.byteOffset, numbers.byteLength);
}

/** @param {Type} type @param {Value[][]} fields the values of each of its fields @returns {Batch} */
export function toBatch(type, fields) {
  /** @type {Column[]} */
  const columns = [];
  for (const [at, [, field]] of type.fields.entries()) add(columns, field, fields[at], false);
  return { rows: fields[0].length, columns };
}

/** @param {Type} type @param {Value[]} records each as `type.copy` gives it */
export function batchOf(type, records) {
  return toBatch(type, type.isRecord ? type.fields.map(([name]) => records.map((it) => it[name])) : [records]);
}

/** @param {Column[]} columns @param {Type} type @param {Value[]} values @param {boolean} isInNull */
function add(columns, type, values, isInNull) {
  const column = { validity: NO_BYTES, offsets: NO_BYTES, values: NO_BYTES };
  columns.push(column);
  const hasNull = (type.optional || isInNull) && values.includes(null);
  if (hasNull) column.validity = bitmap(values.map((value) => value !== null));
  const blank = type.narrow ? 0 : BLANKS[type.kind];
  Object.assign(column, buffers(columns, type, hasNull ? values.map((value) => value ?? blank) : values, hasNull));
}

/** @param {Column[]} columns @param {Type} type @param {Value[]} values @param {boolean} hasNull */
function buffers(columns, type, values, hasNull) {
  switch (type.kind) {
    case "string":
    case "json":
      return texts(values);
    case "int64":
    case "timestamp":
      return { values: bytesOf(type.narrow ? widened(values) : new BigInt64Array(values)) };
    case "int32":
      return { values: bytesOf(new Int32Array(values)) };
    case "float64":
      return { values: bytesOf(new Float64Array(values)) };
    case "bool":
      return { values: bitmap(values) };
    case "bytes":
      return { offsets: offsets(values), values: concatenate(values) };
    case "list":
      add(columns, type.children[0][1], itemsOf(values), false);
      return { offsets: offsets(values) };
    default:
      for (const [name, field] of type.children) {
        add(
          columns,
          field,
          values.map((record) => (record === null ? null : record[name])),
          hasNull,
        );
      }
      return {};
  }
}

/** `flat` takes several times as long. @param {Value[][]} lists */
function itemsOf(lists) {
  const items = [];
  for (let row = 0, count = 0; row < lists.length; row++) {
    const list = lists[row];
    for (let at = 0; at < list.length; at++) items[count++] = list[at];
  }
  return items;
}

/** @param {unknown[]} flags */
function bitmap(flags) {
  const bits = new Uint8Array((flags.length + 7) >> 3);
  for (let row = 0; row < flags.length; row++) if (flags[row]) bits[row >> 3] |= 1 << (row & 7);
  return bits;
}

/** @param {{ length: number }[]} values */
function offsets(values) {
  const rows = values.length;
  const ends = new Int32Array(rows + 1);
  let end = 0;
  for (let row = 0; row < rows; ) {
    end += values[row].length;
    ends[++row] = end;
  }
  return bytesOf(ends);
}

/** @param {string[]} values */
function texts(values) {
  const all = values.join("");
  const bytes = toUtf8.encode(all);
  // In ASCII a character is a byte.
  return {
    offsets: offsets(bytes.length === all.length ? values : values.map((it) => toUtf8.encode(it))),
    values: bytes,
  };
}

/** @param {number[]} numbers */
function widened(numbers) {
  const rows = numbers.length;
  const wides = new BigInt64Array(rows);
  const halves = new Int32Array(wides.buffer);
  for (let row = 0; row < rows; row++) {
    const number = numbers[row];
    if (number >>> 0 === number) halves[row << 1] = number;
    else wides[row] = widen(number);
  }
  return wides;
}

/**
 * About how many bytes a value takes in columns.
 * @param {Type} type
 * @param {Value} value
 * @returns {number}
 */
export function weigh(type, value) {
  if (value === null) return 8;
  const { kind, children } = type;
  let size = 8;
  if (kind === "struct") {
    for (let at = 0; at < children.length; at++) size += weigh(children[at][1], value[children[at][0]]);
  } else if (kind === "list") {
    for (let at = 0; at < value.length; at++) size += weigh(children[0][1], value[at]);
  } else if (kind === "string" || kind === "json" || kind === "bytes") size += value.length;
  return size;
}
