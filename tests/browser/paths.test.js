// Every control leads somewhere, and the reader keeps their place.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { build, clickFrame, eventually, follow, fromDisk, open } from "./harness.js";
import { inlined, loop, record, size } from "./records.js";

const PHONE = { viewport: { width: 390, height: 800 } };
const numbers = Array.from({ length: 1200 }, (_, index) => index + 1);
const spill = record("Missed", "regalloc", "SpillReloadCopies", 4, "f1", "NumSpills: '3'");
const remarks = (number) => [...Array(9).keys()].map((each) => record("Analysis", "gvn", "Said", 4 * number + 2, `f${number}`, `String: said ${number}.${each}`));
const project = (scale) => ({
  "book.toml": "",
  "a.c": "int a;\n".repeat(5000),
  "a.opt.yaml": [
    ...numbers.flatMap((number) => [size(4 * number, `f${number}`, scale * number ** 2), loop(4 * number + 1, `f${number}`), ...remarks(number)]),
    spill,
    size(4901, "_Z7PrintToi", 1) + size(4902, "_Z7PrintTod", 1),
    size(1, "_ZSt4copy", 1).replace("a.c", "/usr/include/c++/12/algorithm"),
    ...numbers.slice(0, 60).map((number) => inlined(`f${number}`, "f1200")),
  ].join(""),
});
const earlier = build(project(2));
const root = fromDisk(build(project(1), ["--baseline", earlier]));
const demo = fromDisk(build());

const names = (page) => page.locator("tbody td:first-child").allTextContents();
const scrolled = (page) => page.evaluate(() => Math.round(scrollY));

test("the frame for the rest of a chart leads to the first row that it leaves out", async (context) => {
  const page = await open(context, root, "index.html");
  const drawn = await page.locator("figure:visible .flame a[href^='function/']").count();
  await clickFrame(page.locator("figure:visible .flame .rest").first());
  await eventually(() => page.locator(".first-asked td").first().innerText(), `f${1200 - drawn}`);
  const { y } = await page.locator(".first-asked").boundingBox();
  assert.ok(drawn > 20 && y > 0 && y < 720, `${drawn} frames, and the row is at ${y}`);
});

test("search goes to a line, and tells overloads apart", async (context) => {
  const page = await open(context, root, "index.html");
  await page.getByRole("combobox", { name: "Search" }).fill("PrintTo");
  await eventually(() => page.locator("[role=option] small").allInnerTexts(), ["(int) · a.c:4901", "(double) · a.c:4902"]);
  await page.getByRole("combobox", { name: "Search" }).fill("A.c:4,500:7");
  await page.keyboard.press("Enter");
  await page.waitForURL(/-3\.html#L4500$/);
  assert.equal(await page.locator(".bar [role=status]").count(), 0);
  await page.getByRole("combobox", { name: "Search" }).fill("a.c:99999");
  await eventually(() => page.locator("[role=option] .tag").allInnerTexts(), ["line"]);
  await page.keyboard.press("Enter");
  await eventually(() => page.locator(".bar [role=status]").allInnerTexts(), ["The report has no line 99,999 of this file."]);
});

test("search finds a function as a heading, a profiler or a linker spells it", async (context) => {
  const symbols = ["main", "_Z3mixi", "_Z3mixd", "_ZNK4RingIfLj512EE3sumEv", "_ZNK4RingIdLj300EE3sumEv", "_ZNK1aclEi", "_ZN6slices4both17hefcecbb46c6d03afE"];
  symbols.push("_ZNSt6vectorISt4pairIilESaIS1_EE9push_backERKS1_");
  const site = build({ "book.toml": "", "a.opt.yaml": symbols.map((symbol, index) => size(index + 1, symbol, 9)).join("") });
  const page = await open(context, fromDisk(site), "index.html");
  for (const [query, line] of [
    ["main()", 1],
    ["main+0x1f", 1],
    ["mix (int)", 2],
    ["mix(double) [clone .cold]", 3],
    ["_Z3mixi.isra.0", 2],
    ["__Z3mixd", 3],
    ["Ring<float, 512u>::sum", 4],
    ["double Ring<double, 300u>::sum() const", 5],
    ["a::operator()(int) const", 6],
    ["slices::both::hefcecbb46c6d03af", 7],
    ["std::vector<std::pair<int, long>, std::allocator<std::pair<int, long> > >::push_back", 8],
    ["_ZN6slices4both17hefcecbb46c6d03afE", 7],
  ]) {
    await page.getByRole("combobox", { name: "Search" }).fill(query);
    const best = async () => (await page.locator("[role=option] small").allInnerTexts())[0]?.split("a.c:")[1];
    await eventually(async () => `${query} at ${await best()}`, `${query} at ${line}`);
  }
});

test("remarks load when their line is opened, and findings need no script", async (context) => {
  const page = await open(context, root, "sources.html");
  await follow(page, "a.c");
  await page.locator("#L30 + details > summary").click();
  await eventually(() => page.locator("#L30 + details > div").allInnerTexts(), [...Array(9).keys()].map((each) => `30:1 gvn said 7.${each}`));
  await page.locator("#L30 + details").evaluate((fold) => fold.scrollIntoView());
  // Reaching the link may scroll the page.
  await page.locator("#L36 .badge a").hover();
  const top = await scrolled(page);
  await page.locator("#L36 .badge a").click();
  await page.waitForURL(/function\//);
  await page.goBack();
  await eventually(async () => [await page.locator("#L30 + details[open] > div").count(), await scrolled(page)], [9, top]);
  const plain = await open(context, root, page.url().slice(root.length), { javaScriptEnabled: false });
  assert.match(await plain.locator(".listing .notice").innerText(), /only with scripts/);
  assert.equal(await plain.locator(".listing .finding").count(), 500);
});

test("the packed rest of a long table is there when it is opened", async (context) => {
  const page = await open(context, root, "functions.html#q=f1200");
  await eventually(() => names(page), ["f1200"]);
  await follow(page, "f1200");
  assert.match(readFileSync(new URL(page.url()), "utf8"), /data-packed/);
  await page.locator("#calls summary").click();
  await eventually(() => page.locator("#calls tbody tr:visible").count(), 60);
});

test("opening the search, and Back after Show more, keep the reader's place", async (context) => {
  const page = await open(context, root, "findings.html");
  await page.getByRole("button", { name: /Show more/ }).click();
  const link = page.locator(".list > .finding").nth(800).getByRole("link").first();
  await link.scrollIntoViewIfNeeded();
  const [top, name] = [await scrolled(page), await link.innerText()];
  await page.keyboard.press("/");
  await page.keyboard.type("f12");
  await page.getByRole("option").first().waitFor();
  await page.keyboard.press("Escape");
  assert.equal(await scrolled(page), top);
  await link.click();
  await page.waitForURL(/function\//);
  await page.goBack();
  await eventually(() => page.evaluate(() => [Math.round(scrollY), document.activeElement.textContent]), [top, name]);
});

test("a chart's root keeps the view, Space zooms, and Back returns the focus", async (context) => {
  const page = await open(context, demo, "kernels.html");
  await follow(page, "blur");
  await page.getByRole("button", { name: "gfx90a" }).click();
  await page.getByLabel("Find frames").fill("smooth");
  const view = page.url();
  await clickFrame(page.locator("figure:visible .flame > a").first());
  const frame = page.locator("figure:visible .flame a", { hasText: "smooth" });
  assert.equal(page.url(), view);
  await frame.focus();
  await page.keyboard.press("Space");
  assert.deepEqual([await frame.locator("rect").first().getAttribute("width"), await scrolled(page)], ["100%", 0]);
  await page.keyboard.press("Enter");
  await page.waitForURL(/smooth-/);
  await page.goBack();
  await eventually(() => frame.evaluate((node) => node === document.activeElement), true);
});

test("another rule leaves a rule's page, and tiles and filters narrow their lists", async (context) => {
  const page = await open(context, root, "findings-loop-not-vectorized.html");
  await page.getByLabel("Rule", { exact: true }).selectOption("register-spills");
  await page.waitForURL(/findings\.html#rule=register-spills$/);
  await eventually(() => page.locator(".filter small").innerText(), "1 of 1,201");
  await page.getByLabel("Severity").selectOption("note");
  await page.getByLabel("Rule", { exact: true }).selectOption("");
  await eventually(() => page.locator(".list > .finding:not(.note)").count(), 0);
  await follow(page, "Overview");
  await page.getByRole("link", { name: /^Functions that spill/ }).click();
  await eventually(() => names(page), ["f1"]);
  await page.getByLabel("Spills").selectOption("");
  await page.getByLabel("Code").selectOption("library");
  await eventually(() => names(page), ["std::copy"]);
});

test("on a phone, figures come first, and no advice or current value is cut off", async (context) => {
  const isWhole = (cells) => cells.length > 0 && cells.every((cell) => cell.getBoundingClientRect().right <= innerWidth);
  const page = await open(context, root, "changes.html", PHONE);
  assert.ok(await page.locator("#figures :is(th, td)").evaluateAll(isWhole));
  await page.locator("#figures td a").first().click();
  await page.waitForURL(/function\//);
  assert.ok((await page.locator(".figures").boundingBox()).y < 400);
  const inputs = await open(context, demo, "inputs.html", PHONE);
  assert.ok(await inputs.locator("td").evaluateAll(isWhole));
});
