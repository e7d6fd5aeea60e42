// `node main.js PROJECT MAIN WIT SCRATCH` leaves `module.wasm` in SCRATCH, and lists what it has read in `inputs.json`.
// `weir build` runs it from a copy of this folder in its cache, where the packages are installed.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { componentize } from "@bytecodealliance/componentize-js";
import { BUNDLE, bundle, Refusal } from "./bundle.js";
import { tunedEngine } from "./engine.js";

/**
 * Runs the bundle's top level inside the engine, and makes a component of what that leaves.
 * @param {string} sourcePath
 * @param {string} witPath
 * @param {string} engine
 */
async function snapshot(sourcePath, witPath, engine) {
  // Wizer keeps the compiled engine there for the next build.
  const env = { XDG_CACHE_HOME: fileURLToPath(new URL("cache", import.meta.url)) };
  try {
    return (await componentize({ sourcePath, witPath, engine, env, disableFeatures: ["fetch-event"] })).component;
  } catch (error) {
    const [, explained] = /weir-error: (".*")/.exec(String(error)) ?? [];
    throw explained ? new Refusal(JSON.parse(explained)) : error;
  }
}

const [project, main, wit, scratch] = process.argv.slice(2);
try {
  const { code, inputs } = await bundle(project, main);
  const [source, engine] = [join(scratch, BUNDLE), join(scratch, "engine.wasm")];
  writeFileSync(source, code);
  writeFileSync(engine, tunedEngine());
  writeFileSync(join(scratch, "module.wasm"), await snapshot(source, wit, engine));
  writeFileSync(join(scratch, "inputs.json"), JSON.stringify(inputs));
} catch (error) {
  console.error(error instanceof Refusal ? error.message : error);
  process.exitCode = 1;
}
