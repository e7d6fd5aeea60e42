// For tests/bench/console.py: keeps a page open in Chromium until standard input ends. Once the page shows a sample, it
// prints the browser's process group.

import { once } from "node:events";
import { chromium } from "playwright-core";

const [executablePath, link, address] = process.argv.slice(2);
const server = await chromium.launchServer({ executablePath, host: "127.0.0.1" });
const browser = await chromium.connect(server.wsEndpoint());
const page = await browser.newPage({ viewport: { width: 1440, height: 1200 } });
await page.goto(link);
await page.getByRole("heading", { name: "Jobs" }).waitFor();
await page.goto(address);
await page.getByRole("log").locator("span").first().waitFor();
console.log(server.process().pid);
await once(process.stdin.resume(), "end");
await server.close();
