// The JavaScript engine, with its garbage collector set for a sandbox. It offers no way to set that, so constants are
// replaced in its code. The build fails if a new version of componentize-js has moved them.

import { readFileSync } from "node:fs";

const ENGINE = "node_modules/@bytecodealliance/componentize-js/lib/starlingmonkey_embedding.wasm";
const MIB = 1n << 20n;

/**
 * Two neighbouring fields, which the engine's compiler has made one constant of.
 * @param {bigint} first
 * @param {bigint} second
 */
const pair = (first, second) => first | (second << 32n);

/** Each constant has so many `bytes`, and lies between the instructions `before` and `after`. */
const SETTINGS = [
  // The most that the heap may hold. Without one, a step's `limits` decide alone.
  { before: "4190126a41", bytes: 4, after: "360200", from: 32n * MIB, to: -1n },
  // The least and the most room for new objects.
  { before: "42", bytes: 9, after: "37029412", from: pair(MIB / 4n, 64n * MIB), to: pair(MIB / 4n, 4n * MIB) },
  // The least size of heap, and of the buffers beside it, that the wait for a collection is reckoned from.
  { before: "42", bytes: 9, after: "37029c12", from: pair(27n * MIB, 100n * MIB), to: pair(2n * MIB, 100n * MIB) },
  { before: "42", bytes: 8, after: "3703d812", from: pair(38n * MIB, MIB), to: pair(2n * MIB, MIB) },
];

/**
 * A number as WebAssembly writes it, in hexadecimal.
 * @param {bigint} number
 * @param {number} bytes
 */
function leb128(number, bytes) {
  const byte = (/** @type {number} */ at) => Number((number >> BigInt(7 * at)) & 0x7fn) | (at < bytes - 1 ? 0x80 : 0);
  return Buffer.from(Array.from({ length: bytes }, (_, at) => byte(at))).toString("hex");
}

export function tunedEngine() {
  const engine = readFileSync(new URL(ENGINE, import.meta.url));
  for (const { before, bytes, after, from, to } of SETTINGS) {
    const [old, tuned] = [from, to].map((constant) => Buffer.from(before + leb128(constant, bytes) + after, "hex"));
    const at = engine.indexOf(old);
    if (at < 0 || at !== engine.lastIndexOf(old)) throw new Error("the engine is not the version that Weir pins");
    engine.set(tuned, at);
  }
  return engine;
}
