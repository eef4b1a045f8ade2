// A project whose tables, findings and source each fill several pages.
import assert from "node:assert/strict";
import { test } from "node:test";

import { build, eventually, follow, fromDisk, open } from "./harness.js";
import { inlined, loop, size } from "./records.js";

const MARKUP = "<img src=x onerror=alert(1)>&lt;";

const numbers = Array.from({ length: 1200 }, (_, index) => index + 1);
const root = fromDisk(build({
  "book.toml": "[perfsite]\nmax-pages = 3\nrepository-url = 'https://example.org/owner/repo'",
  "a.c": "int a;\n".repeat(5000),
  "a.opt.yaml": [
    ...numbers.map((number) => size(4 * number, `f${number}`, number) + loop(4 * number + 1, `f${number}`)),
    size(4900, MARKUP, 1),
    inlined("leaf_inner", "leaf_outer") + inlined("leaf_outer", "top") + inlined("other", "top") + size(1, "top", 1),
  ].join(""),
  "content/index.md": "{{ flame('top', weight='Inlining') }}",
}));

const names = (page) => page.locator("tbody td:first-child").allTextContents();

test("a table sorts and filters rows that are on its other pages", async (context) => {
  const page = await open(context, root, "functions-2.html");
  const unsorted = await names(page);
  await page.getByRole("button", { name: "Instructions" }).click();
  await eventually(() => names(page), numbers.toReversed().slice(0, 500).map((number) => `f${number}`));
  await page.getByRole("button", { name: /Show more/ }).click();
  assert.equal((await names(page)).at(-1), "f201");
  await page.goto(`${root}functions-2.html#q=f119&sort=Name&order=asc`);
  await eventually(() => names(page), ["f119", ...numbers.slice(1189, 1199).map((number) => `f${number}`)]);
  await page.goBack();
  await page.evaluate(() => (location.hash = ""));
  await eventually(() => names(page), unsorted);
});

test("findings past the first page can be filtered and listed", async (context) => {
  const page = await open(context, root, "findings.html");
  const count = () => page.locator(".list > .finding").count();
  await page.getByRole("button", { name: /Show more/ }).click();
  await eventually(count, 1000);
  await page.getByLabel("Filter by text").fill("a.c:4801");
  await eventually(() => page.locator(".finding code").allInnerTexts(), ["f1200"]);
  await page.goto(`${root}findings.html#rule=fixed-since`);
  await eventually(() => page.locator(".filter small").innerText(), "0 of 1,200");
});

test("markup in a name stays text in a filtered table and in the search", async (context) => {
  const page = await open(context, root, `functions.html#q=${encodeURIComponent("<img &lt;")}`);
  await eventually(() => names(page), [MARKUP]);
  await page.getByRole("combobox", { name: "Search" }).fill("onerror");
  await eventually(() => page.locator("[role=option] span + span").allInnerTexts(), [MARKUP]);
  assert.equal(await page.locator("img").count(), 0);
});

test("line links and findings lead across the parts of a long source", async (context) => {
  const page = await open(context, root, "sources.html");
  await follow(page, "a.c");
  await page.goto(`${page.url()}#L4001`);
  await page.waitForURL(/-3\.html#L4001$/);
  await eventually(() => page.locator(".repository").getAttribute("href"), "https://example.org/owner/repo/blob/HEAD/a.c#L4001");
  await page.keyboard.press("p");
  await page.waitForURL(/-2\.html#L3997$/);
  await eventually(() => page.getByText("Next finding").getAttribute("href").then((href) => href.endsWith("-3.html#L4001")), true);
});

test("a chart gives the share that matches, and works by keyboard", async (context) => {
  const page = await open(context, root, "index.html");
  const chart = page.locator(".embed");
  const shown = () => chart.locator(".flame > :not([display]) > title").allTextContents().then((titles) => titles.map((title) => title.split(":")[0]));
  await chart.getByLabel("Find frames").fill("leaf");
  assert.equal(await chart.getByRole("status").innerText(), "2 drawn frames · 50.0% of the whole width");
  for (const key of ["Tab", "ArrowDown", "ArrowRight", "ArrowLeft", "Enter"]) await page.keyboard.press(key);
  assert.deepEqual(await shown(), ["top", "leaf_outer", "leaf_inner"]);
  await page.keyboard.press("Escape");
  assert.deepEqual(await shown(), ["top", "leaf_outer", "other", "leaf_inner"]);
});
