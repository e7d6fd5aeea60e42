// Errors, and their wording for the host: with the user's files and lines, and without the SDK's.

export class TemporaryError extends Error {
  name = "TemporaryError";
}

/** A value that does not fit its type. */
export class Mismatch extends TypeError {
  /**
   * @param {string} problem follows the field's name
   * @param {string} path
   */
  constructor(problem, path = "") {
    super(`${path ? `the field \`${path.replace(/^\./, "")}\`` : "the value"} ${problem}`);
    this.problem = problem;
    this.path = path;
  }

  /** @param {string | number} step a field's name, or an item's index */
  within(step) {
    return new Mismatch(this.problem, (typeof step === "number" ? `[${step}]` : `.${step}`) + this.path);
  }
}

/** The failure of a step or an event, which undoes its whole call. */
export class Undone {
  /** @param {number} row @param {unknown} error */
  constructor(row, error) {
    this.row = row;
    this.error = error;
  }
}

/** A short form of any value, for a message. @param {unknown} value */
export function show(value) {
  if (typeof value === "string") return JSON.stringify(value.length > 40 ? `${value.slice(0, 40)}…` : value);
  if (typeof value === "bigint") return `${value}n`;
  if (typeof value === "function") return "a function";
  if (typeof value !== "object" || value === null) return String(value);
  return Array.isArray(value) ? "an array" : `an instance of ${value.constructor?.name ?? "Object"}`;
}

/**
 * Where the bundle's code came from. `lines` has, for each line of it, `COLUMN:FILE:LINE` wherever the origin changes.
 * `FILE` is an index into `files`, where the SDK's own are null.
 * @typedef {{ bundle: string, files: (string | null)[], lines: string[] }} Origins
 */

const MAX_FRAMES = 10;
const MAX_CAUSES = 3;

/**
 * Also one from the bindings, which have a realm of their own.
 * @param {unknown} value
 * @returns {value is Error}
 */
function isError(value) {
  return value instanceof Error || Object.prototype.toString.call(value) === "[object Error]";
}

/**
 * The frames of one of SpiderMonkey's stacks that lie in the user's code.
 * @param {unknown} stack
 * @param {Origins} origins
 */
function trace(stack, { bundle, files, lines }, most = MAX_FRAMES) {
  const frames = [];
  for (const frame of String(stack).split("\n")) {
    const [, name, file, line, column] = /^(?:async\*)?(.*)@(.*):(\d+):(\d+)$/.exec(frame) ?? [];
    if (!file?.endsWith(bundle)) continue;
    const spans = lines[Number(line) - 1].split(",").map((span) => span.split(":").map(Number));
    const [, source, sourceLine] = spans.findLast(([start]) => start < Number(column)) ?? spans[0];
    if (!files[source]) continue;
    const place = `${files[source]}:${sourceLine}`;
    // The engine's guess at the name of an anonymous function is a path, such as `split<` or `outer/<`.
    frames.push(/^[\w$]+$/.test(name) ? `\n  at ${name} (${place})` : `\n  at ${place}`);
    if (frames.length === most) break;
  }
  return frames.join("");
}

/**
 * What was thrown, as the contract's `error`.
 * @param {unknown} thrown
 * @param {Origins} origins
 * @param {string} [declaredAt] a stack to show if the error's has nothing of the user's, as for a wrong result
 */
export function explain(thrown, origins, declaredAt) {
  const chain = [thrown];
  for (let last = thrown; isError(last) && last.cause !== undefined && chain.length <= MAX_CAUSES; ) {
    last = last.cause;
    chain.push(last);
  }
  const words = chain.map((error, depth) => {
    const frames = isError(error) ? trace(error.stack, origins) : "";
    const heading = isError(error) || typeof error === "string" ? String(error) : `it threw ${show(error)}`;
    return heading + (frames || (depth === 0 ? trace(declaredAt, origins, 1) : ""));
  });
  return {
    message: words.join("\ncaused by: ").toWellFormed(),
    temporary: chain.some((error) => error instanceof TemporaryError),
  };
}
