// Joins a project, its packages and the SDK into one file that knows where each of its lines came from.

import { isBuiltin } from "node:module";
import { join, resolve } from "node:path";
import { decode } from "@jridgewell/sourcemap-codec";
import * as esbuild from "esbuild";

export const BUNDLE = "weir-bundle.js";
const SDK = ".weir/sdk/js";

/** A fault of the project's, which needs no trace. */
export class Refusal extends Error {}

/**
 * esbuild's own advice is to bundle for Node.
 * @param {esbuild.Message} message
 * @returns {esbuild.PartialMessage}
 */
function reworded(message) {
  const [, name] = /^Could not resolve "(.*)"$/.exec(message.text) ?? [];
  if (!name) return message;
  if (!isBuiltin(name)) return { ...message, notes: [{ text: "If it is a package, add it with `npm install`." }] };
  const culprit = /.*node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(message.location?.file ?? "")?.[1];
  const importer = culprit ? `The package "${culprit}"` : "This file";
  const remedy = culprit
    ? "Choose a package that also runs in a browser."
    : "Use `fetch`, or `weir-sdk/io` for TCP and files.";
  return {
    ...message,
    text: `${importer} needs "${name}", a part of Node, which functions do not run on`,
    notes: [{ text: remedy }],
  };
}

/** @param {{ sources: string[], mappings: string }} map @returns {import("../src/errors.js").Origins} */
function originsOf({ sources, mappings }) {
  const lines = decode(mappings).map((spans) =>
    spans
      .filter((span, at) => span[1] !== spans[at - 1]?.[1] || span[2] !== spans[at - 1]?.[2])
      .map(([column, file, line = 0]) => `${column}:${file}:${line + 1}`)
      .join(),
  );
  // The first line of the bundle is this table.
  return {
    bundle: BUNDLE,
    files: sources.map((file) => (file.includes(`${SDK}/`) ? null : file)),
    lines: ["", ...lines],
  };
}

/**
 * @param {string} project an absolute path
 * @param {string} main its main file
 * @returns {Promise<{ code: string, inputs: string[] }>}
 */
export async function bundle(project, main) {
  const sdk = join(project, SDK, "src");
  const options = /** @satisfies {esbuild.BuildOptions} */ ({
    absWorkingDir: project,
    entryPoints: [join(sdk, "component.js")],
    outfile: BUNDLE,
    bundle: true,
    format: "esm",
    target: "firefox128",
    // The engine is more like a web worker than like a page or Node.
    platform: "browser",
    conditions: ["weir", "worker", "module"],
    define: { "process.env.NODE_ENV": '"production"' },
    // Whatever `node_modules` has, there must be one copy of the SDK, and that this `weir`'s.
    alias: { "weir:project": main, "weir-sdk": join(sdk, "index.js"), "weir-sdk/io": join(sdk, "io.js") },
    external: ["wasi:*", "weir:functions/*"],
    sourcemap: "external",
    sourcesContent: false,
    metafile: true,
    write: false,
    logLevel: "silent",
  });
  const built = await esbuild.build(options).catch(async (/** @type {esbuild.BuildFailure} */ failure) => {
    if (!failure.errors) throw failure;
    throw new Refusal(
      (await esbuild.formatMessages(failure.errors.map(reworded), { kind: "error" })).join("").trimEnd(),
    );
  });
  for (const warning of await esbuild.formatMessages(built.warnings, { kind: "warning" })) console.error(warning);
  const [map, code] = built.outputFiles.map(({ text }) => text);
  return {
    code: `globalThis.weirOrigins = ${JSON.stringify(originsOf(JSON.parse(map)))};\n${code}`,
    inputs: Object.keys(built.metafile.inputs).map((path) => resolve(project, path)),
  };
}
