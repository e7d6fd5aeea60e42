// The loops over a batch's rows. The engine only interprets, so a call or a look-up by name costs as much as a user's
// whole function. Each loop is therefore written out for its types, once, before the module's snapshot is taken.

import { bytesOf, NO_BYTES, toBatch, weigh } from "./encode.js";
import { compile, literal } from "./types.js";

/**
 * @import { Rows } from "./decode.js"
 * @import { Handler } from "./functions.js"
 * @import { Type } from "./types.js"
 * @import { Batch, Failure, Outcome, Value } from "./wire.js"
 */

/** A call ends early once it has about this much output. */
export const OUTPUT_BYTES = 256 << 10;

/**
 * The code of a record.
 * @param {Type} type
 * @param {(at: number, field: Type) => string} value that of a field
 */
function recordCode(type, value) {
  return type.isRecord ? literal(type.fields, (at) => value(at, type.fields[at][1])) : value(0, type);
}

/** @param {Type} type @param {(at: number, field: Type, name: string) => string} code */
function perField(type, code, separator = ", ") {
  return type.fields.map(([name, field], at) => code(at, field, JSON.stringify(name))).join(separator);
}

/**
 * The code that checks `record` and appends its fields to the columns `out0`, `out1` and so on. They then hold nothing
 * that the user can still change.
 * @param {Type} type
 * @param {string} settle runs first if the record is anything but plainly valid
 */
function appendCode(type, settle = "") {
  const read = perField(type, (at, _, name) => `value${at} = record${type.isRecord ? `?.[${name}]` : ""}`);
  const isPlainlyValid = perField(type, (at, field) => field.test(`value${at}`), " && ");
  const isText = (/** @type {Type} */ field) => field.kind === "string" && !field.optional;
  const lengths = perField(type, (at, field) => (isText(field) ? ` + value${at}.length` : ""), "");
  return `
    let ${read};
    if (${isPlainlyValid}) size += ${8 * type.fields.length}${lengths};
    else {
      ${settle}
      record = type.copy(record);
      ${read};
      size += weigh(type, record);
    }
    ${perField(type, (at) => `out${at}[count] = value${at};`, " ")}
    count++;`;
}

/**
 * The code of a copy of a field of the output's row `last`.
 * @param {number} at
 * @param {Type} field
 */
function lastCode(at, field) {
  return field.isPrimitive ? `out${at}[last]` : `type.fields[${at}][1].copy(out${at}[last])`;
}

/** The code that starts the output with what `out` has. @param {Type} type */
function outputCode(type) {
  return `const [${perField(type, (at) => `out${at}`)}] = out; let count = out0.length, size = 0;`;
}

/** @param {Type} type @returns {Value[][]} */
const emptyColumns = (type) => type.fields.map(() => []);

/**
 * Records on their way out. `emit` gives about how many bytes it has added.
 * @typedef {{ emit: (record: Value) => number, finish: () => Batch }} Output
 */

/** @param {Type} type @returns {() => Output} */
export function outputs(type) {
  const start = compile(`(type, weigh, out) => {
    ${outputCode(type)}
    return (record) => { size = 0; ${appendCode(type)} return size; };
  }`);
  return () => {
    const out = emptyColumns(type);
    return { emit: start(type, weigh, out), finish: () => toBatch(type, out) };
  };
}

/** A promise is not a valid record, so a function that returns none never pays for this. */
const SETTLE = `if (typeof record?.then === "function") record = await record;`;

/**
 * What each kind of loop does `before` its rows, for `each` of them, and to `undo` one that has failed.
 * In `marks`, a filter notes the rows that it keeps, and a flat map where each row's output ends.
 * @type {Record<string, (next: string, output: Type) => { before?: string, each: string, undo?: string }>}
 */
const KINDS = {
  map: (next, output) => ({ each: `let record = run(${next}, own); ${appendCode(output, SETTLE)}` }),
  filter: (next) => ({
    each: `
      let record = run(${next}, own);
      if (record === false) continue;
      if (record !== true) {
        ${SETTLE}
        if (!type.copy(record)) continue;
      }
      marks[count++] = row;`,
  }),
  flatMap: (next, output) => ({
    before: `function emit(record) { ${appendCode(output)} } let earlier = 0;`,
    each: `
      let record = run(${next}, emit, own);
      if (record !== undefined) {
        ${SETTLE}
        const isList = typeof record === "object" && record?.[Symbol.iterator] && record.length !== 0;
        if (isList && count === earlier) throw new TypeError("pass each record to emit(), and do not return them");
      }
      marks[row] = earlier = count;`,
    undo: "marks[row] = count = earlier;",
  }),
  // The output starts with the stored totals, and a slot's total is made anew from its last output. So a reducer can do
  // as it likes with its arguments. `latest` counts from 1.
  reduce: (next, output) => ({
    before: "const { slots, latest } = more, stored = count;",
    each: `
      const slot = slots[row], last = (latest[slot] || (slot < stored ? slot + 1 : 0)) - 1;
      let record = ${next};
      if (last >= 0) record = run(${recordCode(output, lastCode)}, record, own);
      ${appendCode(output, SETTLE)}
      latest[slot] = count;`,
  }),
  sink: (next) => ({ each: `let record = run(${next}, own); ${SETTLE}` }),
};

/**
 * @typedef {object} More
 * @property {Value[][]} [out] what the output starts with
 * @property {((row: number) => void) | false} [admit] throws for a row that must not be run
 * @property {Int32Array} [slots]
 * @property {Int32Array} [latest]
 */

/**
 * @param {"map" | "filter" | "flatMap" | "reduce" | "sink"} kind
 * @param {Type} input
 * @param {Type} output
 * @returns {(rows: Rows, run: Handler, own: Value, more?: More) => Promise<Outcome>}
 */
export function loop(kind, input, output) {
  const next = recordCode(input, (at) => `in${at}[row]`);
  const { before = "", each, undo = "" } = KINDS[kind](next, output);
  const drive = compile(`async (type, weigh, { columns, count: rows }, run, own, admit, more, out, marks, failures) => {
    const [${perField(input, (at) => `in${at}`)}] = columns;
    let row = 0;
    ${outputCode(output)}
    ${before}
    for (; row < rows && size < ${OUTPUT_BYTES}; row++) {
      try {
        if (admit) admit(row);
        ${each}
      } catch (error) {
        ${undo}
        failures.push({ row, error });
      }
    }
    return [row, count];
  }`);
  return async (rows, run, own, more = {}) => {
    const { out = emptyColumns(output), admit = rows.hasMismatch && rows.admit.bind(rows) } = more;
    const first = out[0].length;
    const marks = new Int32Array(rows.count);
    /** @type {Failure[]} */
    const failures = [];
    const [consumed, count] = await drive(output, weigh, rows, run, own, admit, more, out, marks, failures);
    if (kind === "filter") {
      return { consumed, records: { rows: count, columns: [] }, parents: bytesOf(marks.subarray(0, count)), failures };
    }
    for (const column of out) {
      column.length = count;
      column.splice(0, first);
    }
    const parents = kind === "flatMap" ? parentsBy(marks, consumed, count) : passed(consumed, failures);
    return { consumed, records: toBatch(output, out), parents, failures };
  };
}

/** @param {Int32Array} ends @param {number} consumed @param {number} outputs */
function parentsBy(ends, consumed, outputs) {
  const parents = new Int32Array(outputs);
  for (let row = 1; row < consumed; row++) parents.fill(row, ends[row - 1], ends[row]);
  return bytesOf(parents);
}

/**
 * The rows that have not failed, unless that is all.
 * @param {number} consumed
 * @param {Failure[]} failures
 */
function passed(consumed, failures) {
  if (failures.length === 0) return NO_BYTES;
  const rows = [];
  for (let row = 0, next = 0; row < consumed; row++) {
    if (failures[next]?.row === row) next++;
    else rows.push(row);
  }
  return bytesOf(new Int32Array(rows));
}
