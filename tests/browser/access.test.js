// Every kind of page in the demo, checked with axe-core and at the width of a phone.
import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { test } from "node:test";

import axe from "axe-core";

import { build, fromDisk, open } from "./harness.js";

const site = build();
const root = fromDisk(site);
const files = readdirSync(site, { recursive: true }).sort();
const pages = [
  ...["index", "findings-loop", "functions", "kernels", "sources", "guide.", "inputs", "guide/gpu", "page/tour"],
  ...["function/tally", "kernel/blur", "wasm/run", "method/main-energy", "module/", "run/", "source/histo"],
  ...["function/energy", "function/amplify", "source/filter-c"],
].map((start) => files.find((name) => name.startsWith(start)) ?? assert.fail(`the demo has no ${start}`));

async function violations(page) {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => window.axe.run({ resultTypes: ["violations"], preload: false }));
  const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
  return serious.map(({ id, nodes }) => `${page.url()}: ${id}: ${nodes[0].html} ${nodes[0].failureSummary}`);
}

for (const colorScheme of ["light", "dark"]) {
  test(`axe finds no serious violation in the ${colorScheme} scheme`, async (context) => {
    const page = await open(context, root, "index.html", { colorScheme });
    assert.ok(await page.evaluate((scheme) => matchMedia(`(prefers-color-scheme: ${scheme})`).matches, colorScheme));
    await page.getByRole("combobox", { name: "Search" }).fill("blur");
    await page.getByRole("option").first().waitFor();
    const found = await violations(page);
    for (const name of pages) {
      await page.goto(root + name);
      if (name.startsWith("source/")) {
        await page.locator(".tree [aria-current]").waitFor();
        await page.getByRole("button", { name: "Everything" }).click();
      }
      found.push(...(await violations(page)));
    }
    assert.deepEqual(found, []);
  });
}

test("no page is wider than a phone", async (context) => {
  const page = await open(context, root, "index.html", { viewport: { width: 390, height: 800 } });
  for (const name of pages) {
    await page.goto(root + name);
    const overhang = await page.evaluate(() => document.documentElement.scrollWidth - document.documentElement.clientWidth);
    assert.equal(overhang, 0, name);
  }
});

test("every kind of page runs its scripts, and fits a narrow window", async (context) => {
  const page = await open(context, root, "index.html", { viewport: { width: 390, height: 800 } });
  const all = files.filter((name) => name.endsWith(".html"));
  const folders = ["function", "kernel", "wasm", "method", "module", "run", "source", "guide", "page"];
  const inFolders = folders.map((folder) => all.find((name) => name.startsWith(`${folder}/`)));
  for (const name of [...all.filter((name) => !name.includes("/")), ...inFolders]) {
    await page.goto(root + name);
    const state = await page.evaluate(() => [Boolean(document.querySelector(".search input")), document.documentElement.scrollWidth <= innerWidth]);
    assert.deepEqual(state, [true, true], name);
  }
});
