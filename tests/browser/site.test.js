// What a reader does in the demo, from disk and from a server.
import assert from "node:assert/strict";
import { describe, test } from "node:test";

import { JENKINS, build, clickFrame, eventually, follow, fromDisk, isFirefox, open, serve } from "./harness.js";

const site = build();

for (const [where, root] of [["from disk", fromDisk(site)], ["under /repo/", await serve(site)]]) {
  describe(where, () => {
    test("search loads on demand, and the keyboard picks a result", async (context) => {
      const page = await open(context, root, "guide/ranking.html");
      assert.equal(await page.evaluate(() => performance.getEntriesByType("resource").some(({ name }) => name.includes("/data/"))), false);
      for (const [query, keys, title] of [
        ["tally", [], /^tally/],
        ["histo.c", [], /^histo\.c/],
        ["reading flame", [], /^Reading the flame charts/],
        ["tally", ["ArrowDown", "ArrowDown", "ArrowUp"], /^histo\.c/],
      ]) {
        await page.keyboard.press("/");
        await page.keyboard.type(query);
        await page.locator(".results small", { hasText: /\d results?$/ }).waitFor();
        for (const key of keys) await page.keyboard.press(key);
        await Promise.all([page.waitForEvent("load"), page.keyboard.press("Enter")]);
        assert.match(await page.title(), title);
      }
      assert.match(page.url(), /#L\d+$/);
    });

    test("findings filter by rule, family, file and text, and the address keeps the view", async (context) => {
      const page = await open(context, root, "findings.html");
      const tags = async () => [...new Set(await page.locator(".list > .finding > .tag").allInnerTexts())].map((tag) => tag.split(" ")[0]);
      await page.getByLabel("Family").selectOption("Wasm");
      await eventually(async () => new Set(await tags()), new Set(["stale", "wasm"]));
      await page.getByLabel("Family").selectOption("CPU");
      await page.getByLabel("Rule", { exact: true }).selectOption("loop-not-vectorized");
      await page.getByLabel("File").fill("histo");
      await page.getByLabel("Filter by text").fill("TALLY");
      const shared = await open(context, root, `findings.html${await page.evaluate(() => location.hash)}`);
      await eventually(() => shared.locator(".list > .finding p:first-child code").allInnerTexts(), ["tally"]);
      assert.equal(await shared.getByLabel("File").inputValue(), "histo");
    });

    test("a finding leads to its source line, the next finding and another file", async (context) => {
      const page = await open(context, root, "findings.html");
      await follow(page, "tests/fixtures/profiled/filter.c:14");
      assert.match(await page.locator(":target").innerText(), /for \(int i = 0; i < count; i\+\+\)/);
      await page.keyboard.press("n");
      await page.waitForURL((url) => Number(url.hash.slice(2)) > 14);
      await eventually(() => page.getByText("Previous finding").getAttribute("href"), "#L14");
      await page.getByRole("button", { name: "Everything" }).click();
      assert.equal(await page.locator(".listing details:not([open])").count(), 0);
      assert.match(await page.locator(".tree [aria-current]").innerText(), /^filter\.c/);
      await page.locator(".tree summary", { hasText: /^llvm/ }).click();
      await page.locator(".tree summary", { hasText: "diff/after" }).click();
      await page.locator(".tree a", { hasText: "tone.c" }).click();
      await eventually(() => page.locator("h1").innerText(), "tone.c");
    });

    test("a table sorts with unmeasured values last, and filters", async (context) => {
      const page = await open(context, root, "kernels-all.html");
      const registers = () => page.locator("tbody td:nth-child(4)").allInnerTexts();
      for (const first of ["109", "2"]) {
        await page.getByRole("button", { name: /^Vector registers/ }).click();
        await eventually(() => registers().then((values) => [values[0], values.at(-1)]), [first, "–"]);
      }
      await page.getByRole("searchbox").fill("blur gfx");
      await eventually(registers, ["14", "22"]);
    });

    test("a chart switches target and weight, zooms on a click and opens on another", async (context) => {
      const page = await open(context, root, "kernels.html");
      await follow(page, "blur");
      await page.getByRole("button", { name: "gfx90a" }).click();
      await page.getByRole("button", { name: "Stack bytes" }).click();
      assert.match(await page.locator("figcaption:visible").innerText(), /^Stack bytes · gfx90a/);
      await page.getByRole("button", { name: "Instructions" }).click();
      const frame = page.locator("figure:visible .flame a", { hasText: "smooth" });
      const width = () => frame.locator("rect").first().getAttribute("width");
      assert.notEqual(await width(), "100%");
      await clickFrame(frame);
      assert.equal(await width(), "100%");
      await page.reload();
      assert.equal(await width(), "100%");
      await clickFrame(frame);
      await page.waitForURL(/smooth/);
    });
  });
}

test("on a phone a frame's figure is whole or absent", async (context) => {
  const page = await open(context, fromDisk(site), "wasm.html", { viewport: { width: 390, height: 800 } });
  await follow(page, "run");
  const clipped = (labels) => labels.filter((label) => label.getComputedTextLength() + 6 > label.parentNode.width.baseVal.value && label.textContent).map((label) => label.textContent);
  assert.deepEqual(await page.locator(".flame text").evaluateAll(clipped), []);
});

test("without scripts every chart and every rule's list can be reached", async (context) => {
  const page = await open(context, fromDisk(site), "kernels.html", { javaScriptEnabled: false });
  // Without scripts, Firefox cannot tell the driver that a link has stopped moving.
  const atOnce = { force: isFirefox };
  await follow(page, "blur", atOnce);
  assert.equal(await page.locator("svg.flame:visible").count(), 9);
  await follow(page, "Findings", atOnce);
  assert.equal(await page.locator(":is(input, select, button):visible").count(), 0);
  await follow(page, /^loop-not-vectorized/, atOnce);
  await follow(page, /histo\.c:17$/, atOnce);
  await follow(page, "All files", atOnce);
  assert.equal(await page.locator("h1").innerText(), "Sources");
});

test("under Jenkins' content policy only the script is blocked", async (context) => {
  const expected = /Blocked script execution|script '[^']*site\.js'/;
  const page = await open(context, await serve(site, JENKINS), "index.html", { expected });
  assert.equal(await page.locator("input").count(), 0);
  assert.ok((await page.locator(".flame rect").first().boundingBox()).width > 1000);
  await follow(page, "pitch.c:10");
  assert.ok((await page.locator(".tree").boundingBox()).width < 300, "the style sheet applies");
  await follow(page, "Notes");
  await follow(page, "A tour of the demo");
  assert.ok(await page.locator("article .flame").first().isVisible());
});

test("methods sort by their costs, and a run's chart finds its dispatch", async (context) => {
  const page = await open(context, fromDisk(site), "methods.html");
  for (const column of [/^Dispatches made/, /^Bytes boxed/, /^Own time/]) {
    await page.getByRole("button", { name: /^Name/ }).click();
    await page.getByRole("button", { name: column }).click();
    await eventually(() => page.locator("tbody td:first-child").allInnerTexts().then((names) => names.slice(0, 2).map((name) => name.replace(/\s+/g, " "))),
      ["Main.energy", "closure in Main.total_energy"]);
  }
  await page.getByRole("link", { name: /fix-before\/run/ }).click();
  await page.getByLabel("Find frames").fill("dispatch");
  assert.match(await page.locator(".switches [role=status]").innerText(), / 4[67]\.\d% of the whole width/);
});
