// The demo in an ordinary Firefox, which Playwright cannot drive. Needs `firefox-esr` on PATH, or its
// path in FIREFOX.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { after, test } from "node:test";

import puppeteer from "puppeteer-core";

import { build, eventually, fromDisk } from "./harness.js";

const site = build();
const executablePath = process.env.FIREFOX ?? execFileSync("which", ["firefox-esr"]).toString().trim();
const browser = await puppeteer.launch({ browser: "firefox", executablePath });
after(() => browser.close());

const pagesIn = (folder) => readdirSync(`${site}/${folder}`).filter((name) => name.endsWith(".html")).map((name) => `${folder}/${name}`);
// `$$eval` passes a helper object that may be of the last document, which Firefox refuses after a navigation.
const texts = (page, selector) => page.evaluate((css) => [...document.querySelectorAll(css)].map((node) => node.textContent), selector);

async function open(context, name) {
  const page = await browser.newPage();
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  context.after(async () => {
    await page.close();
    assert.deepEqual(faults, []);
  });
  await page.goto(fromDisk(site) + name);
  return page;
}

test("every kind of page runs its scripts, and fits a narrow window", async (context) => {
  const page = await open(context, "index.html");
  await page.setViewport({ width: 390, height: 800 });
  const folders = ["function", "kernel", "wasm", "method", "module", "run", "source", "guide", "page"];
  for (const name of [...pagesIn("."), ...folders.map((folder) => pagesIn(folder)[0])]) {
    await page.goto(fromDisk(site) + name);
    const state = await page.evaluate(() => [Boolean(document.querySelector(".search input")), document.documentElement.scrollWidth <= innerWidth]);
    assert.deepEqual(state, [true, true], name);
  }
});

test("search loads its index from disk, and goes to a line", async (context) => {
  const page = await open(context, "index.html");
  await page.keyboard.press("/");
  await page.keyboard.type("filter.c:14");
  await eventually(() => texts(page, "[role=option] .tag").then((kinds) => kinds[0]), "line");
  await page.keyboard.press("Enter");
  const isTheLoop = (line) => /^14.*for \(int i = 0; i < count; i\+\+\)/.test(line);
  await eventually(() => texts(page, ":target").then((lines) => lines.map(isTheLoop)), [true]);
});

test("a list filters by the view in its address", async (context) => {
  const page = await open(context, "findings.html#rule=loop-not-vectorized&file=histo&q=tally");
  await eventually(() => texts(page, ".list > .finding p:first-child code"), ["tally"]);
});

test("a chart zooms by keyboard, and its root keeps the view", async (context) => {
  const kernel = pagesIn("kernel").find((name) => name.includes("/blur-"));
  const page = await open(context, `${kernel}#target=gfx90a&weight=Instructions`);
  await page.click("figure:not([hidden]) .flame > a > rect");
  for (const key of ["ArrowDown", "Space"]) await page.keyboard.press(key);
  assert.match(await page.evaluate(() => location.hash), /^#target=gfx90a&weight=Instructions&zoom=1$/);
  assert.equal(await page.evaluate(() => document.activeElement.querySelector("rect").getAttribute("width")), "100%");
});
