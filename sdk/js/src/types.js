// The types of fields: which values each takes, and how it is described to the host.

import { Mismatch, show } from "./errors.js";

/** @import { Field, Value } from "./wire.js" */

export const LEAST = -(2n ** 63n);
export const GREATEST = 2n ** 63n - 1n;

export class Type {
  optional = false;
  /** Whether its values cannot be changed in place, and so need no copy. */
  isPrimitive = true;
  /**
   * For a kind of 64 bits whose values are numbers, the way from a bigint.
   * @type {((wide: bigint) => number) | null}
   */
  narrow = null;
  /** A list's item, or a record's fields. @type {[string, Type][]} */
  children = [];
  /** Makes a record of a row of its fields' columns. @type {(columns: ArrayLike<Value>[], row: number) => Value} */
  assemble = () => null;
  /** Code that is true only if a variable needs no `copy`, as for most values. @type {(variable: string) => string} */
  test = () => "false";

  /**
   * @param {string} kind as the contract has it
   * @param {(value: Value) => Value} copy gives a value that shares nothing with this one, or throws a `Mismatch`
   * @param {Partial<Type>} more
   */
  constructor(kind, copy, more = {}) {
    Object.assign(this, more);
    this.kind = kind;
    this.copy = copy;
  }

  /** Whether, as a function's input or output, its fields are the stream's own. */
  get isRecord() {
    return this.kind === "struct" && !this.optional;
  }

  /** The fields of a stream of this type. @returns {[string, Type][]} */
  get fields() {
    return this.isRecord ? this.children : [["value", this]];
  }

  /** @param {string} name @returns {Field[]} */
  flatten(name) {
    const own = { name, kind: this.kind, optional: this.optional, children: this.children.length };
    return [own, ...this.children.flatMap(([name, child]) => child.flatten(name))];
  }
}

/** @param {Type | undefined} type */
export function shape(type) {
  return { bare: type?.isRecord === false, fields: type?.fields.flatMap(([name, field]) => field.flatten(name)) ?? [] };
}

/**
 * Checks a part of a declaration.
 * @param {unknown} type
 * @param {string} what
 */
export function asType(type, what) {
  if (type instanceof Type) return type;
  throw new TypeError(`${what} must be a type, such as \`string\` or \`record({ ... })\`, but is ${show(type)}`);
}

/** @param {string} wanted @param {unknown} value @returns {never} */
function refuse(wanted, value) {
  throw new Mismatch(`must be ${wanted}, but is ${show(value)}`);
}

/** @param {bigint} wide @param {string} remedy */
function exactly(wide, remedy) {
  const number = Number(wide);
  if (Number.isSafeInteger(number)) return number;
  throw new Mismatch(`is ${wide}, which a number cannot hold exactly: declare it as \`${remedy}\``);
}

/** @param {bigint} wide */
export function toMillis(wide) {
  return wide === LEAST ? -Infinity : wide === GREATEST ? Infinity : exactly(wide, "timestamp64");
}

/** The 64 bits of an integer or a time. @param {number | bigint} value */
export function widen(value) {
  return value === -Infinity ? LEAST : value === Infinity ? GREATEST : BigInt(value);
}

/** @param {Value} it */
function copyBigInt(it) {
  return typeof it === "bigint" && it >= LEAST && it <= GREATEST ? it : refuse("a bigint that fits 64 bits", it);
}

/** @param {Value} it */
function copyText(it) {
  if (typeof it !== "string") return refuse("a string", it);
  return it.isWellFormed() ? it : refuse("text without a lone surrogate", it);
}

/** @param {string} it */
const testInt32 = (it) => `typeof ${it} === "number" && (${it} | 0) === ${it}`;
/** @param {string} it */
const testBigInt = (it) => `typeof ${it} === "bigint" && ${it} >= ${LEAST}n && ${it} <= ${GREATEST}n`;

export const bool = new Type("bool", (it) => (typeof it === "boolean" ? it : refuse("a boolean", it)), {
  test: (it) => `typeof ${it} === "boolean"`,
});
export const int32 = new Type(
  "int32",
  (it) => (typeof it === "number" && (it | 0) === it ? it : refuse("a whole number that fits 32 bits", it)),
  { test: testInt32 },
);
export const int64 = new Type("int64", copyBigInt, { test: testBigInt });
export const integer = new Type(
  "int64",
  (it) => (Number.isSafeInteger(it) ? it : refuse("a whole number within ±(2^53 - 1)", it)),
  { test: (it) => `(${testInt32(it)} || Number.isSafeInteger(${it}))`, narrow: (wide) => exactly(wide, "int64") },
);
export const float64 = new Type("float64", (it) => (typeof it === "number" ? it : refuse("a number", it)), {
  test: (it) => `typeof ${it} === "number"`,
});
export const string = new Type("string", copyText, {
  test: (it) => `typeof ${it} === "string" && ${it}.isWellFormed()`,
});
export const timestamp64 = new Type("timestamp", copyBigInt, { test: testBigInt });
export const timestamp = new Type(
  "timestamp",
  (it) =>
    Number.isSafeInteger(it) || it === Infinity || it === -Infinity ? it : refuse("a whole number of milliseconds", it),
  { test: (it) => `Number.isSafeInteger(${it})`, narrow: toMillis },
);
export const bytes = new Type(
  "bytes",
  (it) => (it instanceof Uint8Array ? new Uint8Array(it) : refuse("a Uint8Array", it)),
  { isPrimitive: false },
);
export const json = new Type("json", (it) => {
  try {
    JSON.parse(copyText(it));
    return it;
  } catch {
    return refuse("the text of a JSON value", it);
  }
});

/** @param {Type} type */
export function optional(type) {
  const { kind, copy } = asType(type, "what is optional");
  return new Type(kind, (it) => (it === null || it === undefined ? null : copy(it)), { ...type, optional: true });
}

/** @param {Type} item */
export function list(item) {
  const copyItem = asType(item, "a list's item").copy;
  const copy = (/** @type {Value} */ items) => {
    if (!Array.isArray(items)) return refuse("an array", items);
    const copies = [];
    try {
      for (let at = 0; at < items.length; at++) copies[at] = copyItem(items[at]);
    } catch (error) {
      throw error instanceof Mismatch ? error.within(copies.length) : error;
    }
    return copies;
  };
  return new Type("list", copy, { isPrimitive: false, children: [["item", item]] });
}

/**
 * The code of an object with these fields. The engine makes one far faster from a literal than field by field.
 * @param {[string, Type][]} fields
 * @param {(at: number) => string} value
 */
export function literal(fields, value) {
  const key = (/** @type {string} */ name) => (name === "__proto__" ? '["__proto__"]' : JSON.stringify(name));
  return `{ ${fields.map(([name], at) => `${key(name)}: ${value(at)}`).join(", ")} }`;
}

/** @param {string} expression @returns {Value} */
export function compile(expression) {
  return new Function(`"use strict"; return ${expression}`)();
}

/** @param {Record<string, Type>} fields */
export function record(fields) {
  const children = fields instanceof Type ? [] : Object.entries(fields ?? {});
  if (children.length === 0)
    throw new TypeError("a record needs an object of fields, as in `record({ word: string })`");
  const names = children.map(([name]) => name);
  const copiers = children.map(([name, type]) => asType(type, `the field \`${name}\``).copy);
  const assemble = compile(`(columns, row) => (${literal(children, (at) => `columns[${at}][row]`)})`);
  const fromValues = compile(`(values) => (${literal(children, (at) => `values[${at}]`)})`);
  const copy = (/** @type {Value} */ it) => {
    if (typeof it !== "object" || it === null) return refuse("an object", it);
    const copies = [];
    try {
      for (let at = 0; at < names.length; at++) copies[at] = copiers[at](it[names[at]]);
    } catch (error) {
      throw error instanceof Mismatch ? error.within(names[copies.length]) : error;
    }
    return fromValues(copies);
  };
  return new Type("struct", copy, { isPrimitive: false, children, assemble });
}
