// A real server and a real Chromium. tests/e2e/console.rs runs each test file in a folder of its own, and names the
// binary, the browser and the modules in the environment.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";

export const TOKEN = "a-token-for-the-tests";

/** It only turns a hang into a failure, so it is far above what a busy machine needs. */
const PATIENCE = 90_000;

/** Gives the first answer of `look` that is truthy. */
export async function until(what, look) {
  for (const deadline = Date.now() + PATIENCE; Date.now() < deadline; await sleep(50)) {
    const found = await look();
    if (found) return found;
  }
  assert.fail(`waited in vain for ${what}`);
}

/** Starts `weir`, and waits for its link. It ends with the test. */
export async function weir(test, ...args) {
  const env = { ...process.env, WEIR_TOKEN: TOKEN, XDG_STATE_HOME: resolve("home") };
  const child = spawn(process.env.WEIR, args, { env, stdio: ["ignore", "ignore", "pipe"] });
  const ended = once(child, "exit");
  test.after(() => child.kill("SIGKILL"));
  let said = "";
  child.stderr.on("data", (text) => {
    said += text;
  });
  const link = await until("a link", () => {
    assert.equal(child.exitCode, null, said);
    return said.match(/console: (\S+)\n/)?.[1];
  });
  const { origin: url, hash } = new URL(link);
  const api = async (method, route, body) => {
    const answer = await fetch(`${url}/v1/${route}`, {
      method,
      body,
      headers: { authorization: `Bearer ${hash.slice(1)}` },
    });
    const text = await answer.text();
    assert.ok(answer.ok, text);
    return text && JSON.parse(text);
  };
  return {
    link,
    url,
    child,
    ended,
    api,
    upload: async (name, file) => api("PUT", `modules/${name}`, await readFile(file)),
    waitFor: (name, what, isWanted) => until(what, async () => isWanted(await api("GET", `jobs/${name}`))),
  };
}

export const serve = (test, address = "127.0.0.1:0") => weir(test, "serve", "--data-dir", "data", "--listen", address);

/** A page, with the errors that its console has shown. It may load nothing but from `url`. */
export async function browse(test, url) {
  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, timeout: PATIENCE });
  test.after(() => browser.close());
  const context = await browser.newContext({ viewport: { width: 1440, height: 900 } });
  context.setDefaultTimeout(PATIENCE);
  const [page, errors] = [await context.newPage(), []];
  page.on("console", (message) => ["error", "warning"].includes(message.type()) && errors.push(message.text()));
  page.on("pageerror", (error) => errors.push(error.stack));
  page.on("request", (request) => request.url().startsWith(url) || errors.push(`it has loaded ${request.url()}`));
  return { page, errors };
}

/** Chromium reports each refusal by the server as an error, which no page can prevent. */
export const besidesRefusals = (errors) => errors.filter((error) => !error.startsWith("Failed to load resource"));

export const named = (page, role, name) => page.getByRole(role, { name, exact: typeof name === "string" });

/** The value under a label. */
export const figure = (page, label) => page.locator(`dt:text-is("${label}") + dd`);

export const SHOP = `name: shop
parallelism: 2
modules: { shop: shop@1 }
steps:
  - source: { type: sequence, from: 1, rate: 20 }
  - map: shop.price
  - { id: revenue, key_by: [customer], reduce: shop.add }
  - sink: { type: print }
`;
