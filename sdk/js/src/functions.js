// Declaring functions. Each mistake in a declaration throws here, and so fails the build.

import { show } from "./errors.js";
import { StateType } from "./state.js";
import { asType, bool, int32 } from "./types.js";

/**
 * @import { Type } from "./types.js"
 * @import { Value } from "./wire.js"
 * @typedef {(...args: Value[]) => Value} Handler
 */

/** What a source returns in place of a position. */
export const ended = Symbol("ended");

const COMMON = ["run", "config", "open", "close"];
const HANDLERS = ["run", "open", "close", "flush", "onRight", "onTimer"];

/** What each kind's body may have. @type {Record<string, string[]>} */
const PARTS = {
  migrate: ["run"],
  sink: [...COMMON, "flush"],
  window: [...COMMON, "key"],
  process: [...COMMON, "key", "state", "sides", "right", "onRight", "onTimer"],
};

export class Declared {
  declaredAt = new Error().stack;

  /**
   * @param {string} kind as the contract has it, or `process`, `window`, `source` or `sink`
   * @param {Type} input a source's is its position
   * @param {Type} output
   * @param {Value} body
   */
  constructor(kind, input, output, body) {
    this.kind = kind;
    this.input = asType(input, "the first argument");
    this.output = asType(output, "the second argument");
    const parts = checkedParts(body, PARTS[kind] ?? COMMON);
    const typeOf = (/** @type {string} */ name) => (name in parts ? asType(parts[name], `\`${name}\``) : undefined);
    /** @type {Handler} */
    this.run = parts.run;
    /** @type {Record<string, Handler | undefined>} */
    this.hooks = parts;
    this.config = typeOf("config");
    this.key = typeOf("key");
    this.right = typeOf("right");
    /** @type {[string, Type][]} */
    this.sides = Object.entries(parts.sides ?? {});
    /** @type {[string, StateType][]} */
    this.states = Object.entries(parts.state ?? {});

    for (const [name, side] of this.sides) asType(side, `the side output \`${name}\``);
    for (const [name, state] of this.states) {
      if (state instanceof StateType) continue;
      throw new TypeError(`the state \`${name}\` must be a valueState, listState, mapState or broadcastState`);
    }
    if (this.config?.isRecord === false) throw new TypeError("`config` must be a `record({ ... })`");
    if (!this.right !== !parts.onRight) throw new TypeError("`right` and `onRight` need each other");
  }

  /**
   * Gives the last argument of every handler.
   * @param {Value} config
   * @param {{ index: number, count: number }} subtask
   */
  async open(config, subtask) {
    return this.hooks.open ? this.hooks.open(config, { ...subtask }) : config;
  }
}

/** @param {Value} body @param {string[]} allowed @returns {Record<string, Value>} */
function checkedParts(body, allowed) {
  const parts = typeof body === "function" ? { run: body } : { ...body };
  if (parts.run === undefined) {
    throw new TypeError(`the last argument must be a function, or an object with one as \`run\`, but is ${show(body)}`);
  }
  for (const [name, part] of Object.entries(parts)) {
    if (!allowed.includes(name)) {
      throw new TypeError(`this kind of function has no \`${name}\`: it may have ${allowed.join(", ")}`);
    }
    if (HANDLERS.includes(name) && typeof part !== "function") {
      throw new TypeError(`\`${name}\` must be a function, but is ${show(part)}`);
    }
    // Its body would never run, and it would seem to emit nothing.
    if (/Generator/.test(part?.[Symbol.toStringTag]))
      throw new TypeError(`\`${name}\` is a generator: call \`emit\` instead`);
  }
  return parts;
}

/** @param {string} kind @returns {(input: Type, output: Type, body: Value) => Declared} */
const withOutput = (kind) => (input, output, body) => new Declared(kind, input, output, body);

/** @param {string} kind @param {Type} [output] @returns {(input: Type, body: Value) => Declared} */
const withInputOnly = (kind, output) => (input, body) => new Declared(kind, input, output ?? input, body);

export const map = withOutput("map");
export const flatMap = withOutput("flat-map");
export const key = withOutput("key");
export const migrate = withOutput("migrate");
export const process = withOutput("process");
export const window = withOutput("window");
export const source = withOutput("source");
export const filter = withInputOnly("filter", bool);
export const partition = withInputOnly("partition", int32);
export const reduce = withInputOnly("reduce");
export const sink = withInputOnly("sink");
