// The wording of errors, and mistakes in declarations.

import assert from "node:assert/strict";
import { test } from "node:test";
import { filter, flatMap, map, process, record, string, TemporaryError } from "weir-sdk";
import { explain } from "../src/errors.js";
import { opened } from "./support.js";

const ORIGINS = { bundle: "bundle.js", files: [null, "src/parse.ts"], lines: ["", "0:0:40", "2:1:7,20:1:8", "0:1:12"] };

test("a trace has the user's files and lines, and none of the SDK's", () => {
  const error = new RangeError("too far");
  error.stack =
    "copy@bundle.js:2:5\nparse@bundle.js:3:21\nasync*split<@bundle.js:4:1\n@bundle.js line 2 > Function:3:1\n";
  assert.equal(
    explain(error, ORIGINS).message,
    "RangeError: too far\n  at parse (src/parse.ts:8)\n  at src/parse.ts:12",
  );
});

test("an error with no line of the user's points at the declaration", () => {
  assert.equal(explain("no \ud83e", ORIGINS, "@bundle.js:3:3").message, "no \ufffd\n  at src/parse.ts:7");
});

test("a temporary cause makes an error temporary", () => {
  assert.deepEqual(explain(new Error("no price", { cause: new TemporaryError("down") }), ORIGINS), {
    message: "Error: no price\ncaused by: TemporaryError: down",
    temporary: true,
  });
});

test("a mistake in a declaration is an error at once", async () => {
  const run = () => "";
  // @ts-expect-error
  assert.throws(() => record({ word: String }), /the field `word` must be a type/);
  // @ts-expect-error
  assert.throws(() => map(string, run), /the second argument must be a type/);
  // @ts-expect-error
  assert.throws(() => filter(string, string, run), /the last argument must be a function/);
  // @ts-expect-error
  assert.throws(() => map(string, string, { run, flush: run }), /has no `flush`/);
  // @ts-expect-error
  assert.throws(() => process(string, string, { run, state: { last: string } }), /the state `last` must be/);
  assert.throws(() => map(string, string, { run, config: string }), /`config` must be a `record/);
  assert.throws(() => process(string, string, { run, right: string }), /need each other/);
  assert.throws(
    () =>
      flatMap(string, string, function* (line) {
        yield line;
      }),
    /call `emit` instead/,
  );
  await assert.rejects(opened(run), /must export its functions by name/);
});
