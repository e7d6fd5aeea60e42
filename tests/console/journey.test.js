// What a user does with the console from beginning to end, with a mouse and with the keyboard alone.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";
import { besidesRefusals, browse, figure, named, SHOP, serve, TOKEN, until } from "./harness.js";

const { SHOP_V1, SHOP_V2 } = process.env;

async function drop(page, file) {
  const dataTransfer = await page.evaluateHandle(
    (base64) => {
      const transfer = new DataTransfer();
      transfer.items.add(new File([Uint8Array.fromBase64(base64)], "shop.wasm"));
      return transfer;
    },
    await readFile(file, "base64"),
  );
  await page.locator(".drop").dispatchEvent("drop", { dataTransfer });
}

const confirm = (page, verb) => named(page.getByRole("dialog"), "button", verb).click();

const lastSampled = (page, text) => named(page, "log", "Sample").locator("div:last-child", { hasText: text }).waitFor();

test("a user uploads, submits, watches, swaps, goes back and stops", async (t) => {
  const server = await serve(t);
  const { page, errors } = await browse(t, server.url);
  await page.goto(server.link);
  await named(page, "heading", "No jobs yet").waitFor();
  assert.ok(!page.url().includes("pass"));

  await named(page, "link", "Modules").click();
  for (const [at, file] of [SHOP_V1, SHOP_V2].entries()) {
    await drop(page, file);
    await confirm(page, "Upload");
    await page.getByText(`Uploaded shop@${at + 1}.`).waitFor();
  }
  assert.match(await named(page, "table", "Functions of shop@2").innerText(), /price\s+map\s+int64\s+.*cents: int64/);

  await named(page, "link", "Jobs").click();
  await named(page, "link", "Submit a job").click();
  await page.getByLabel("Job file").fill(SHOP);
  await named(page, "button", "Submit").click();
  const records = async () => Number((await figure(page, "Records read").innerText()).replaceAll(",", ""));
  const some = await until("a record", records);
  await until("more records", async () => (await records()) > some);
  await figure(page, "Rate")
    .getByText(/^[1-9].*\/s$/)
    .waitFor();
  await page.locator(".graph").getByText("hash by customer").first().waitFor({ state: "attached" });
  await named(page, "link", /^revenue/).click();
  await lastSampled(page, '"prices":"full"');

  await named(page, "button", "Swap code").click();
  await page.getByRole("combobox").selectOption("shop@2");
  await page.getByText("The check has passed. The code changes in place").waitFor();
  assert.equal((await server.api("GET", "jobs/shop")).modules.shop, "shop@1");
  await confirm(page, "Swap");
  await page.getByText(/Swapped\. The job is running with shop@2\. The stream paused for [\d.]+ m?s/).waitFor();
  await lastSampled(page, '"prices":"reduced"');

  await named(page, "button", "Swap back").click();
  await page.getByText("Swapped back. The job is running with shop@1.").waitFor();
  await lastSampled(page, '"prices":"full"');

  await named(page, "link", "Logs").click();
  await page.getByLabel("Filter").fill("REDUCED");
  await named(page, "log", "Logs").getByText('"prices":"reduced"').first().waitFor();
  assert.doesNotMatch(await named(page, "log", "Logs").innerText(), /full/);

  await named(page, "button", "Stop").click();
  await confirm(page, "Stop");
  await page.locator(".heading").getByText("stopped", { exact: true }).waitFor();
  await named(page, "link", "History").click();
  const history = await named(page, "table", "History").innerText();
  assert.match(history, /stopped[\s\S]*swapped\s+shop@1\s+[\d.]+ m?s[\s\S]*swapped\s+shop@2[\s\S]*submitted/);
  await named(page, "link", "Checkpoints").click();
  assert.equal(
    (await named(page, "table", "Savepoints").innerText()).match(/\d\d:\d\d:\d\d\s+[\d.]+ [kM]B/g).length,
    3,
  );
  assert.deepEqual(errors, []);

  await t.test("the keyboard alone does all that, and the rest", () => byKeyboard(page, server));
  assert.deepEqual(besidesRefusals(errors), []);
});

async function byKeyboard(page, server) {
  const { keyboard } = page;
  const reach = async (target) => {
    await target.waitFor({ state: "attached" });
    for (let presses = 0; !(await target.evaluate((own) => own === document.activeElement)); presses++) {
      assert.ok(presses < 80, `Tab does not reach ${target}`);
      await keyboard.press("Tab");
    }
  };
  const press = async (role, name, within = page) => {
    await reach(named(within, role, name).and(page.locator(':not([aria-disabled="true"])')).first());
    await keyboard.press("Enter");
  };
  const type = async (label, text) => {
    await reach(page.getByLabel(label));
    await keyboard.press("Control+A");
    await keyboard.insertText(text);
  };
  const dialog = page.getByRole("dialog");
  const agree = async (verb, outcome) => {
    await press("button", verb, dialog);
    await page.getByText(outcome).waitFor();
    await dialog.waitFor({ state: "detached" });
  };

  // Playwright takes a while to start intercepting, and does not tell when it has.
  page.on("filechooser", (chooser) => chooser.setFiles(SHOP_V2));
  await press("button", "Sign out");
  await type("Token", "wrong");
  await keyboard.press("Enter");
  await page.getByText("the token is wrong").waitFor();
  await type("Token", TOKEN);
  await keyboard.press("Enter");
  await press("button", "Cancel");
  assert.ok(!JSON.stringify(await page.context().storageState()).includes(TOKEN));
  await agree("Cancel the job", "No jobs yet");

  await press("link", "Modules");
  await press("button", "Delete shop@2");
  await agree("Delete", "Deleted shop@2.");
  await reach(page.getByLabel("Choose a file"));
  await keyboard.press("Enter");
  await type("Name", "shop");
  await agree("Upload", "Uploaded shop@2.");

  await press("link", "Jobs");
  await press("link", "Submit a job");
  await type("Job file", SHOP.replace("shop.price", "shop.prize"));
  await press("button", "Submit");
  await page.getByText("did you mean `price`?").waitFor();
  assert.equal(await page.locator(".marker").getAttribute("data-line"), "6");
  await until("the caret", () => page.getByLabel("Job file").evaluate((own) => own === document.activeElement));
  assert.equal(await page.getByLabel("Job file").evaluate((own) => own.selectionStart), SHOP.indexOf("shop.price"));
  await type("Job file", SHOP.replace("20", `"\${RATE}"`));
  await type("Variables", "RATE=30");
  await press("button", "Submit");
  await press("link", /^map shop.price/);
  await lastSampled(page, "full");

  await press("button", "Swap code");
  await dialog.getByText("The check has passed.").waitFor();
  await named(page, "button", "Swap code").evaluate(async (opener) => {
    document.querySelector("dialog").requestClose();
    opener.click();
    await new Promise((painted) => requestAnimationFrame(() => requestAnimationFrame(painted)));
  });
  assert.ok(await dialog.isVisible(), "a dialog that is opened again at once stays open");
  await keyboard.press("Escape");
  await dialog.waitFor({ state: "detached" });
  await keyboard.press("Enter");
  await agree("Swap", "Swapped.");
  await server.api("POST", "jobs/shop/swap", '{"back": true}');
  await press("button", "Swap back");
  await page.getByText("the job has changed meanwhile").waitFor();
  await press("link", "History");
  await press("button", "Swap back to shop@2");
  await page.getByText("Swapped back.").waitFor();

  await press("button", "Rescale");
  await type("Parallelism", "3");
  await agree("Rescale", "Rescaled.");
  await press("button", "Savepoint");
  await page.getByText("Saved as").waitFor();
  await press("link", "Checkpoints");
  await press("button", /^Rewind to/);
  await dialog.getByText("repeats what it has written").waitFor();
  await agree("Rewind", "Rewound.");

  await press("link", "Job file");
  await type("Job file", SHOP.replace("id: revenue", "id: totals"));
  await press("link", "Steps");
  await press("link", "Job file");
  await press("button", "Check and update");
  await reach(page.getByLabel("Go on without the state of revenue"));
  await keyboard.press("Space");
  await agree("Update", "Updated.");
  await press("button", "Stop");
  await agree("Stop", "The job is stopped");
  await press("button", "Start");
  await agree("Start", "Started.");

  const job = await server.api("GET", "jobs/shop");
  const events = ["submitted", "swapped", "swapped", "swapped", "updated", "swapped", "updated", "stopped", "started"];
  assert.deepEqual(
    job.history.map(({ event }) => event),
    events,
  );
  assert.deepEqual([job.steps[2].id, job.steps[2].parallelism], ["totals", 3]);
}
