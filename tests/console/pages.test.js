// Every page with jobs in trouble: it shows the trouble, fits its window, and passes axe.
// With SCREENSHOTS=DIR, a picture of each is kept there.

import assert from "node:assert/strict";
import { mkdir, utimes, writeFile } from "node:fs/promises";
import { test } from "node:test";
import axe from "axe-core";
import { besidesRefusals, browse, figure, named, SHOP, serve, until } from "./harness.js";

const { PROBES, SHOP_V1, SHOP_V2, SCREENSHOTS } = process.env;

const FAILING = `name: failing
modules: { m: probes }
steps:
  - source: { type: sequence, from: 1 }
  - { id: fragile, map: { function: m.misbehave, config: { how: panic, every: 5000 } } }
  - sink: { type: discard }`;

/** Its function sleeps, which makes it the bottleneck at little cost; and three keys cannot keep four subtasks busy. */
const ORDERS = `name: orders
parallelism: 4
checkpoint: { interval: 2s }
modules: { m: probes, shop: shop@1 }
steps:
  - { id: numbers, parallelism: 1, source: { type: sequence, from: 1 } }
  - { id: check, parallelism: 1, map: m.dawdle }
  - { id: vet, on_error: dead_letter, map: { function: m.misbehave, config: { how: no stock for order, every: 40 } } }
  - { id: price, map: shop.price }
  - { id: revenue, key_by: [customer], reduce: shop.add }
  - sink: { type: discard }`;

const branch = (at) => `
  - { id: region-${at}, input: events, select: [user, amount, ts] }
  - { id: per-user-${at}, key_by: [user], window: { tumbling: ${at + 1}m }, aggregate: { total: sum(amount) } }
  - { id: totals-${at}, select: [user, total] }
  - { id: largest-${at}, key_by: [user], max: total }
  - { id: tidy-${at}, select: [user, total] }
  - { id: out-${at}, sink: { type: discard } }`;

const FORTY = `name: forty-steps-and-a-name-that-is-rather-longer-than-most
parallelism: 2
steps:
  - id: clicks
    source:
      { type: file, path: clicks, watch: 1h, schema: { user: string, amount: int64, ts: timestamp },
        event_time: { field: ts, max_out_of_orderness: 0s } }
  - { id: events, select: [user, amount, ts] }${[0, 1, 2, 3, 4, 5].map(branch).join("")}
  - { id: all, input: [tidy-0, tidy-5], partition: global, select: [user] }
  - sink: { type: discard }`;

async function inspect(page, name) {
  await page.evaluate(axe.source);
  const looks = [
    [1440, "light"],
    [800, "dark"],
    ...(SCREENSHOTS
      ? [
          [1440, "dark"],
          [800, "light"],
        ]
      : []),
  ];
  for (const [width, colorScheme] of looks) {
    await page.setViewportSize({ width, height: 900 });
    await page.emulateMedia({ colorScheme });
    await until(
      `${name} to fit ${width} pixels`,
      async () => (await page.evaluate(() => document.documentElement.scrollWidth)) <= width,
    );
    const { violations } = await page.evaluate(() => window.axe.run({ resultTypes: ["violations"], preload: false }));
    const found = violations.map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`);
    assert.deepEqual(found, [], `${name} at ${width} pixels, ${colorScheme}`);
    if (SCREENSHOTS)
      await page.screenshot({ path: `${SCREENSHOTS}/${name}-${width}-${colorScheme}.png`, fullPage: true });
  }
}

test("each page shows what is wrong, fits, and is accessible", async (t) => {
  const server = await serve(t);
  const { page, errors } = await browse(t, server.url);
  const visit = async (name, route, text) => {
    if (route) await page.goto(`${server.url}/#/${route}`);
    await page.getByText(text).first().waitFor();
    await inspect(page, name);
  };
  await visit("sign-in", "jobs", "give the server's token");
  await page.goto(server.link);
  await visit("no-jobs", null, "No jobs yet");
  await visit("no-modules", "modules", "Choose a file");

  await server.upload("probes", PROBES);
  await server.upload("shop", SHOP_V1);
  await server.upload("shop", SHOP_V2);
  await mkdir("data/files/clicks");
  await writeFile(
    "data/files/clicks/monday.csv",
    "user,amount,ts\na,1,2026-03-02T10:00:00Z\nb,2,2026-03-02T10:30:00Z\n",
  );
  await utimes("data/files/clicks/monday.csv", 0, 0);
  for (const job of [SHOP, FAILING, ORDERS, FORTY]) await server.api("POST", "jobs", job);
  await server.waitFor("shop", "records", (job) => job.records > 0);
  await server.api("POST", "jobs/shop/swap", JSON.stringify({ modules: { shop: "shop@2" } }));

  await visit("modules", "modules", "Needed by");
  await visit("workers", "workers", "the server's own");
  await page.goto(`${server.url}/#/submit`);
  await page.getByLabel("Job file").fill(SHOP.replace("shop", "other").replace("[customer]", "[costumer]"));
  await named(page, "button", "Submit").click();
  await visit("submit", null, "did you mean `customer`?");

  await visit("failed", "jobs/failing", "cannot stand 5000");
  assert.match(await page.locator(".report").innerText(), /hostile\.rs[\s\S]*record: {"value":5000}/);
  assert.match(await page.locator(".step.failed").innerText(), /fragile/);

  await visit("forty", `jobs/${FORTY.match(/name: (.*)/)[1]}/steps?step=per-user-2`, "40 steps in");
  assert.equal(await page.locator(".step").count(), 40);
  await figure(page, "Watermark").waitFor();
  await figure(page, "Held back by").getByText("the next file").waitFor();
  await named(page, "button", "Show as a table").click();
  await visit("forty-table", null, "Show as a graph");

  await visit("checkpoints", "jobs/shop/checkpoints", "Rewind");
  await visit("history", "jobs/shop/history", "Swap back to shop@1");
  await visit("logs", "jobs/shop/logs", "reduced");
  await visit("file", "jobs/shop/file", "Check and update");
  await named(page, "button", "Swap code").click();
  await page.getByRole("combobox").selectOption("probes@1");
  await visit("swap-refused", null, "names no function");
  await page.getByRole("combobox").selectOption("shop@1");
  await visit("swap", null, "The check has passed.");

  await page.goto(`${server.url}/#/jobs/orders/steps?step=vet`);
  await page.getByLabel("Output").selectOption("errors");
  await named(page, "log", "Sample").getByText("no stock for order").first().waitFor();
  await figure(page, "Bottleneck").getByText("check").waitFor();
  await page.locator(".step.hot", { hasText: "check" }).waitFor();
  await named(page, "link", /^revenue/).click();
  await named(page, "log", "Sample").getByText("customer-").first().waitFor();
  await visit("job", null, "Skewed: subtask");
  await visit("jobs", "jobs", "bottleneck: check");
  assert.deepEqual(besidesRefusals(errors), []);
});
