// The module's side of `wit/functions.wit`.

import { callsOf } from "./calls.js";
import { Rows } from "./decode.js";
import { explain, Undone } from "./errors.js";
import { Declared } from "./functions.js";
import { shape } from "./types.js";

/**
 * @import { Origins } from "./errors.js"
 * @import { Batch, Failure, StateHost, Value } from "./wire.js"
 */

/**
 * One signature serves for all interfaces, since the bindings take only the parts that each has.
 * @param {string} name
 * @param {Declared} declared
 */
function signature(name, { kind, input, output, config, key, right, sides, states, hooks }) {
  return {
    name,
    kind,
    input: shape(input),
    position: shape(input),
    output: shape(output),
    config: shape(config),
    isWindow: kind === "window",
    right: right && shape(right),
    key: shape(key),
    sideOutputs: sides.map(([name, type]) => [name, shape(type)]),
    states: states.map(([name, { kind, types }]) => ({
      name,
      kind,
      types: types.flatMap((it) => it.flatten("value")),
    })),
    hasTimers: hooks.onTimer !== undefined,
  };
}

/** The interface that describes a kind, if that is not `module`. @type {Record<string, string>} */
const DESCRIBED_BY = { process: "process", window: "process", source: "source", sink: "sink" };

/**
 * The exports of a module, by interface.
 * @param {Record<string, unknown>} exported what the project's main file exports
 * @param {StateHost} host
 * @param {Origins} origins
 */
export function serve(exported, host, origins) {
  const functions = Object.entries(exported).flatMap(([name, declared]) =>
    declared instanceof Declared ? [{ name, declared, calls: callsOf(declared, host) }] : [],
  );
  if (functions.length === 0 || functions.some(({ name }) => name === "default")) {
    throw new Error("the main file must export its functions by name, as in `export const split = flatMap(...)`");
  }
  let [opened] = functions;
  /** @type {Value} */
  let own;

  /** @param {string} within */
  const describe = (within) => () =>
    functions
      .filter(({ declared }) => (DESCRIBED_BY[declared.kind] ?? "module") === within)
      .map(({ name, declared }) => signature(name, declared));
  /** @param {unknown} thrown */
  const error = (thrown) => explain(thrown, origins, opened.declared.declaredAt);
  /** @param {Failure} failure */
  const failure = (failure) => ({ row: failure.row, error: error(failure.error) });

  /** A call that gives an `outcome`. @param {string} name */
  const outcome =
    (name) =>
    async (/** @type {Value[]} */ ...args) => {
      const done = await opened.calls[name](own, ...args);
      return { ...done, failures: done.failures.map(failure) };
    };

  /** A call that gives a `result`. @param {(...args: Value[]) => Promise<Value>} call */
  const result =
    (call) =>
    async (/** @type {Value[]} */ ...args) => {
      try {
        return { tag: "ok", val: await call(...args) };
      } catch (thrown) {
        return { tag: "err", val: thrown instanceof Undone ? failure(thrown) : error(thrown) };
      }
    };

  return {
    module: {
      describe: describe("module"),
      open: result(async (name, /** @type {Batch} */ config, subtask) => {
        const named = functions.find((it) => it.name === name);
        if (!named) throw new Error(`there is no function \`${name}\``);
        opened = named;
        const { declared } = named;
        own = await declared.open(declared.config && new Rows(declared.config, config).at(0), subtask);
      }),
      close: result(async () => void (await opened.declared.hooks.close?.(own))),
    },
    transform: { apply: outcome("apply"), partition: outcome("partition") },
    fold: { reduce: outcome("reduce"), accumulate: result((...args) => opened.calls.accumulate(own, ...args)) },
    process: {
      describe: describe("process"),
      // The bindings pass an `s64` as if it had no sign.
      run: result((events, keys, input, now) => opened.calls.run(own, events, keys, input, BigInt.asIntN(64, now))),
    },
    source: { describe: describe("source"), read: result((position) => opened.calls.read(own, position)) },
    sink: {
      describe: describe("sink"),
      write: async (/** @type {Batch} */ input) => (await opened.calls.write(own, input)).map(failure),
      flush: result(() => opened.calls.flush(own)),
    },
  };
}
