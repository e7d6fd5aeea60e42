// Users' text stays text, other sites stay out, and a lost server is shown.

import assert from "node:assert/strict";
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { test } from "node:test";
import { besidesRefusals, browse, figure, named, serve, TOKEN, until, weir } from "./harness.js";

const MARKUP = "<img src=x onerror=alert(1)><i id=planted>";

const marked = (name, onError) => `name: ${name}
modules: { m: probes }
steps:
  - { id: records, source: { type: collection, records: [{ text: "${MARKUP}" }] } }
  - sink: { type: print, prefix: "${MARKUP}" }
  - source: { type: sequence, from: 1, rate: 20 }
  - { id: picky, on_error: ${onError}, map: { function: m.misbehave, config: { how: "${MARKUP}", every: 2 } } }
  - sink: { type: discard }`;

test("the console of a server", async (t) => {
  // On a loopback address of its own, no other test can take the port while the server is down.
  const address = `127.${[0, 0, 0].map(() => 1 + Math.floor(Math.random() * 250)).join(".")}:7171`;
  const server = await serve(t, address);
  const { page, errors } = await browse(t, server.url);
  await server.upload("probes", process.env.PROBES);
  await server.api("POST", "jobs", marked("running", "dead_letter"));
  await server.api("POST", "jobs", marked("failed", "fail"));
  // The link signs in even if the address changes before the page is first painted.
  await page.addInitScript(() => addEventListener("DOMContentLoaded", () => location.replace("#/modules")));
  await page.goto(server.link);
  await named(page, "heading", "Modules").waitFor();

  await t.test("shows markup as text", async () => {
    const shows = async (route, where, act = () => {}) => {
      await page.goto(`${server.url}/#/${route}`);
      await act();
      await page.locator(where).getByText(MARKUP).first().waitFor();
      assert.equal(await page.locator("#planted, main img").count(), 0);
    };
    await shows(`jobs/${encodeURIComponent(MARKUP)}`, "h1");
    await shows("jobs/failed", ".report");
    await shows("jobs/running/logs", ".lines");
    await shows("jobs/running", ".graph");
    await shows("jobs/running/steps?step=picky", ".lines", () => page.getByLabel("Output").selectOption("errors"));
    await shows("submit", ".report", async () => {
      await page.getByLabel("Job file").fill(marked(`"${MARKUP}"`, "fail"));
      await named(page, "button", "Submit").click();
    });
    assert.deepEqual(besidesRefusals(errors), []);
  });

  await t.test("runs nothing but its own files", async () => {
    await assert.rejects(
      page.evaluate(() => document.body.insertAdjacentHTML("beforeend", "<i>")),
      /TrustedHTML/,
    );
    await assert.rejects(
      page.addScriptTag({ content: "window.planted = true" }),
      /TrustedScript|Content Security Policy/,
    );
  });

  await t.test("cannot be driven by another site", async () => {
    const site = createServer((_, response) => response.setHeader("content-type", "text/html").end("<body>"));
    await once(site.listen(0, "127.0.0.1"), "listening");
    t.after(() => site.close());
    const other = await page.context().newPage();
    await other.goto(`http://127.0.0.1:${site.address().port}`);
    const stop = `${server.url}/v1/jobs/running/stop`;
    const send = (options) => other.evaluate(([url, own]) => fetch(url, own).then(({ type }) => type), [stop, options]);
    assert.equal(await send({ method: "POST", mode: "no-cors", credentials: "include" }), "opaque");
    const authorization = `Bearer ${new URL(server.link).hash.slice(1)}`;
    await assert.rejects(send({ method: "POST", headers: { authorization } }), /Failed to fetch/);

    const refusal = other.waitForEvent("console", (message) => message.text().includes("frame-ancestors"));
    await other.setContent(
      `<iframe src="${server.url}/#/jobs/running"></iframe><form method=post action=${stop}><button>`,
    );
    await refusal;
    const [answer] = await Promise.all([other.waitForResponse(stop), other.getByRole("button").click()]);
    assert.equal(answer.status(), 401);
    await other.goto(`${server.url}/#pass.9999999999999.00`);
    await named(other, "link", "running").waitFor();
    await other.close();
    assert.equal((await server.api("GET", "jobs/running")).state, "running");
  });

  await t.test("shows a lost connection, and gets over it", async () => {
    await page.goto(`${server.url}/#/jobs/running/logs`);
    await figure(page, "Records read").waitFor();
    server.child.kill("SIGKILL");
    const banner = page.getByText("The connection to the server is lost.");
    await banner.waitFor();
    const last = await figure(page, "Records read").innerText();
    await serve(t, address);
    await banner.waitFor({ state: "detached" });
    await until("other figures", async () => (await figure(page, "Records read").innerText()) !== last);
  });
});

test("the console of a run shows its job to the end, and changes nothing", async (t) => {
  await writeFile("job.yaml", "name: local\nsteps: [source: { type: sequence, rate: 50 }, sink: { type: discard }]");
  const run = await weir(t, "run", "job.yaml", "--ui");
  const { page, errors } = await browse(t, run.url);
  await page.goto(run.link);
  await named(page, "link", /^sequence/).click();
  await named(page, "log", "Sample").locator("span").first().waitFor();
  assert.equal(await named(page, "button", "Stop").count(), 0);
  await assert.rejects(run.api("DELETE", "jobs/local"), /only shows its job/);
  assert.equal((await fetch(`${run.url}/v1/jobs`, { headers: { authorization: `Bearer ${TOKEN}` } })).status, 401);
  assert.deepEqual(errors, []);

  run.child.kill("SIGINT");
  await page.getByText("The run has ended").waitFor();
  assert.deepEqual(await run.ended, [0, null]);
});
