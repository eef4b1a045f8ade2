// Opens the demo site from disk in Chromium. Needs `chromium` on PATH, or its path in CHROMIUM.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { pathToFileURL } from "node:url";

import { chromium } from "playwright-core";

const scratch = mkdtempSync(join(tmpdir(), "perfsite-"));
const site = join(scratch, "site");
let browser;

before(async () => {
  execFileSync("cargo", ["run", "--quiet", "--", "build", "--quiet", "--out", site], { stdio: "inherit" });
  const executablePath = process.env.CHROMIUM ?? execFileSync("which", ["chromium"]).toString().trim();
  browser = await chromium.launch({ executablePath });
});

after(async () => {
  await browser?.close();
  rmSync(scratch, { recursive: true });
});

/** Opens a page, and fails the test on a console error or a request that leaves the disk. */
async function open(context, name, options = {}) {
  const page = await browser.newPage(options);
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  page.on("request", (request) => request.url().startsWith("file:") || faults.push(request.url()));
  context.after(() => assert.deepEqual(faults, []));
  await page.goto(pathToFileURL(join(site, name)).href);
  return page;
}

const follow = (page, name) => page.getByRole("link", { name, exact: true }).first().click();

test("a finding leads to its source line", async (context) => {
  const page = await open(context, "index.html");
  await follow(page, "histo.c:17");
  assert.match(await page.locator(":target").innerText(), /for \(int i = 0; i < n; i\+\+\)/);
  await page.getByRole("button", { name: "Everything" }).click();
  assert.equal(await page.locator("details:not([open])").count(), 0);
});

test("a kernel's chart switches target and weight, and its frames are links", async (context) => {
  const page = await open(context, "kernels.html");
  await follow(page, "blur");
  await page.getByRole("button", { name: "gfx90a" }).click();
  await page.getByRole("button", { name: "Stack bytes" }).click();
  assert.match(await page.locator("figcaption:visible").innerText(), /^Stack bytes · gfx90a/);
  await page.locator("figure:visible .flame a", { hasText: "smooth" }).click();
  assert.match(await page.locator("h1").innerText(), /^smooth/);
});

test("a table sorts with unmeasured values last, and filters", async (context) => {
  const page = await open(context, "kernels.html");
  const registers = () => page.locator("tbody tr:visible td:nth-child(4)").allInnerTexts();
  for (const first of ["109", "2"]) {
    await page.getByRole("button", { name: "Vector registers" }).click();
    const values = await registers();
    assert.deepEqual([values[0], values.at(-1)], [first, "–"]);
  }
  await page.getByRole("searchbox").fill("blur gfx");
  assert.deepEqual(await registers(), ["14", "22"]);
});

test("without scripts every chart is shown", async (context) => {
  const page = await open(context, "kernels.html", { javaScriptEnabled: false });
  await follow(page, "blur");
  assert.equal(await page.locator("svg.flame:visible").count(), 9);
});

test("no page is wider than a phone", async (context) => {
  const page = await open(context, "index.html", { viewport: { width: 390, height: 800 } });
  for (const name of ["Findings", "How to fix", "Functions", "tally", "Sources", "Kernels", "blur", "Wasm", "main", "Inputs", "Overview", "histo.c:17"]) {
    await follow(page, name);
    await page.waitForLoadState();
    assert.equal(await page.evaluate("document.documentElement.scrollWidth"), 390, name);
  }
});
