// `npm test` runs these under Node, with no WebAssembly involved.

import assert from "node:assert/strict";
import { test } from "node:test";
import { run } from "weir-sdk/testing";
import { add, split } from "./index.js";

test("words are counted in any case", async () => {
  const counts = await run(split, [" Weir  WEIR "]);
  assert.deepEqual(await run(add, counts), [
    { word: "weir", n: 1 },
    { word: "weir", n: 2 },
  ]);
});
