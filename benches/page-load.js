// Times the largest pages of the sqlite site in Chromium, against cargo-remark's page for
// sqlite3.c. Run `cargo bench --bench peers` first, and then `node benches/page-load.js [DIR]`.

import { execFileSync } from "node:child_process";
import console from "node:console";
import { readdirSync, statSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { performance } from "node:perf_hooks";
import process from "node:process";
import { setTimeout } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const ROUNDS = 3;
/** A page that takes longer is given up, and reported as "over". */
const LONGEST_SECONDS = 120;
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
 * Each load has a browser of its own, so that a page which never finishes can be ended.
 * @param {string} file
 * @returns {Promise<number>} seconds until its scripts have run and it has been drawn, or Infinity
 */
async function load(file) {
  const server = await chromium.launchServer({ executablePath, host: "127.0.0.1" });
  const page = await (await chromium.connect(server.wsEndpoint())).newPage({ offline: true });
  const started = performance.now();
  const drawn = page
    .goto(pathToFileURL(file).href, { timeout: 0 })
    .then(() => page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"))
    .then(() => (performance.now() - started) / 1000);
  const seconds = await Promise.race([drawn, setTimeout(LONGEST_SECONDS * 1000, Infinity, { ref: false })]);
  await server.kill();
  return seconds;
}

const ours = pages(join(sites, "sqlite-perfsite"));
// The five largest, and the largest in each folder.
const folder = (/** @type {string} */ file) => join(file, "..");
const timed = ours.filter((file, index) => index < 5 || ours.find((other) => folder(other) === folder(file)) === file);
const theirs = pages(join(sites, "sqlite-cargo-remark")).filter((file) => file.includes("sqlite3.c"))[0];

const times = new Map([theirs, ...timed].map((file) => [file, /** @type {number[]} */ ([])]));
for (let round = 0; round < ROUNDS; round++) {
  for (const [file, seconds] of times) seconds.push(await load(file));
}
for (const [file, seconds] of times) {
  const median = seconds.sort((a, b) => a - b)[ROUNDS >> 1];
  console.log(`${median < Infinity ? median.toFixed(2) : `over ${LONGEST_SECONDS}`} s  ${relative(sites, file)}`);
}
