// The entry of a module's bundle. It runs once, at the build, and each instance starts from the memory that it leaves.

import * as host from "weir:functions/state@0.1.0";
import { explain } from "./errors.js";
import { serve } from "./module.js";
import { fetch } from "./platform/fetch.js";

globalThis.fetch = fetch;

/** The build puts this before the bundle. @type {import("./errors.js").Origins} */
const origins = Reflect.get(globalThis, "weirOrigins");

async function load() {
  try {
    return serve(await import("weir:project"), host, origins);
  } catch (error) {
    // The build looks for this line among the engine's own words.
    console.error(`weir-error: ${JSON.stringify(explain(error, origins).message)}`);
    throw error;
  }
}

export const { module, transform, fold, process, source, sink } = await load();
