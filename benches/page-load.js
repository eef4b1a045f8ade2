// Times the largest pages of the sqlite site in Chromium, against cargo-remark's page for
// sqlite3.c. Run `cargo bench --bench peers` first, and then `node benches/page-load.js [DIR]`.

import { execFileSync } from "node:child_process";
import console from "node:console";
import { readdirSync, statSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { performance } from "node:perf_hooks";
import process from "node:process";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const ROUNDS = 3;
const sites = resolve(process.argv[2] ?? "target/tmp/bench", "sites");
const executablePath = execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();

/**
 * @param {string} site
 * @returns {string[]} its pages, the largest first
 */
function pages(site) {
  const names = readdirSync(site, { recursive: true, encoding: "utf8" }).filter((name) => name.endsWith(".html"));
  return names.map((name) => join(site, name)).sort((a, b) => statSync(b).size - statSync(a).size);
}

/**
 * @param {import("playwright-core").Browser} browser
 * @param {string} file
 * @returns {Promise<number>} seconds until its scripts have run and it has been drawn
 */
async function load(browser, file) {
  const page = await browser.newPage({ offline: true });
  const started = performance.now();
  await page.goto(pathToFileURL(file).href, { timeout: 0 });
  await page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))");
  const seconds = (performance.now() - started) / 1000;
  await page.close();
  return seconds;
}

const ours = pages(join(sites, "sqlite-perfsite"));
// The five largest, and the largest in each folder.
const folder = (/** @type {string} */ file) => join(file, "..");
const timed = ours.filter((file, index) => index < 5 || ours.find((other) => folder(other) === folder(file)) === file);
const theirs = pages(join(sites, "sqlite-cargo-remark")).filter((file) => file.includes("sqlite3.c"))[0];

const browser = await chromium.launch({ executablePath });
const times = new Map([theirs, ...timed].map((file) => [file, /** @type {number[]} */ ([])]));
for (let round = 0; round < ROUNDS; round++) {
  for (const [file, seconds] of times) seconds.push(await load(browser, file));
}
await browser.close();
for (const [file, seconds] of times) {
  console.log(`${seconds.sort((a, b) => a - b)[ROUNDS >> 1].toFixed(2)} s  ${relative(sites, file)}`);
}
