// Builds sites, serves them, and opens them in Chromium, or in Firefox if ENGINE is `firefox`. Needs
// `chromium` or `firefox-esr` on PATH, or its path in CHROMIUM or FIREFOX.
// PERFSITE names a binary to use in place of `cargo run`.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { dirname, extname, join } from "node:path";
import { after } from "node:test";
import { pathToFileURL } from "node:url";

import { chromium, firefox } from "playwright-core";

const TYPES = { ".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml" };
/** What Jenkins sends with archived files. */
export const JENKINS = "sandbox allow-same-origin; default-src 'none'; img-src 'self'; style-src 'self';";

const scratch = mkdtempSync(join(tmpdir(), "perfsite-"));
const servers = [];
const browsers = {};

const onPath = (program) => execFileSync("which", [program]).toString().trim();
export const isFirefox = process.env.ENGINE === "firefox";

/** Firefox takes these two settings only at its start, so each pair has a browser of its own. */
function browserFor(colorScheme, javaScriptEnabled) {
  // This channel drives an ordinary Firefox, and not Playwright's own build. Playwright is pinned, since
  // 1.65 and later send a command that Firefox 153 does not know.
  const launch = () => isFirefox
    ? firefox.launch({
      channel: "moz-firefox",
      executablePath: process.env.FIREFOX ?? onPath("firefox-esr"),
      firefoxUserPrefs: {
        "layout.css.prefers-color-scheme.content-override": colorScheme === "dark" ? 0 : 1,
        "javascript.enabled": javaScriptEnabled,
        // Back then loads a page again, as it does in Playwright's Chromium.
        "browser.sessionhistory.max_total_viewers": 0,
      },
    })
    : chromium.launch({ executablePath: process.env.CHROMIUM ?? onPath("chromium") });
  return (browsers[isFirefox ? `${colorScheme} ${javaScriptEnabled}` : "any"] ??= launch());
}

after(async () => {
  for (const browser of await Promise.all(Object.values(browsers))) await browser.close();
  for (const server of servers) server.close();
  rmSync(scratch, { recursive: true });
});

/** Builds a project of these files, or else the demo, and returns the site's folder. */
export function build(files, flags = []) {
  const project = mkdtempSync(join(scratch, "project-"));
  for (const [name, text] of Object.entries(files ?? {})) {
    mkdirSync(dirname(join(project, name)), { recursive: true });
    writeFileSync(join(project, name), text);
  }
  const [site, config] = [join(project, "site"), files ? join(project, "book.toml") : "book.toml"];
  const [command, ...start] = process.env.PERFSITE ? [process.env.PERFSITE] : ["cargo", "run", "--quiet", "--"];
  execFileSync(command, [...start, "build", "--quiet", "--config", config, "--out", site, ...flags], { stdio: "inherit" });
  return site;
}

/** The address of a site on disk. */
export const fromDisk = (site) => `${pathToFileURL(site).href}/`;

/** Serves a site under /repo/, as GitHub Pages does, and returns its address. */
export async function serve(site, policy) {
  const server = createServer((request, response) => {
    const [, name] = /^\/repo\/(.+)/.exec(new URL(request.url, "http://localhost").pathname) ?? [];
    try {
      const body = readFileSync(join(site, name));
      const headers = { "content-type": TYPES[extname(name)], ...(policy && { "content-security-policy": policy }) };
      response.writeHead(200, headers).end(body);
    } catch {
      response.writeHead(404).end();
    }
  });
  servers.push(server.listen(0, "127.0.0.1"));
  await once(server, "listening");
  return `http://127.0.0.1:${server.address().port}/repo/`;
}

/** Opens a page. The test fails on a request that leaves the site, or a console error that is not `expected`. */
export async function open(context, root, name, { expected, colorScheme = "light", ...options } = {}) {
  const browser = await browserFor(colorScheme, options.javaScriptEnabled ?? true);
  const page = await browser.newPage({ ...options, colorScheme: isFirefox ? null : colorScheme });
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => message.type() === "error" && !expected?.test(message.text()) && faults.push(message.text()));
  page.on("request", (request) => request.url().startsWith(root) || faults.push(request.url()));
  context.after(async () => {
    await page.close();
    assert.deepEqual(faults, []);
  });
  await page.goto(root + name);
  return page;
}

/** In Firefox a frame's own box reaches past what is drawn, so this aims at its rectangle. */
export async function clickFrame(frame) {
  if (!isFirefox) return frame.click();
  const rectangle = frame.locator("rect").first();
  await rectangle.scrollIntoViewIfNeeded();
  const { x, y, width, height } = await rectangle.boundingBox();
  await frame.page().mouse.click(x + width / 2, y + height / 2);
}

export async function follow(page, name, options) {
  await page.getByRole("link", { name, exact: true }).first().click(options);
  await page.waitForLoadState();
}

/** Waits until `read` gives `expected`, since rows load after the keystroke that asks for them. */
export async function eventually(read, expected) {
  for (let tries = 300; ; tries--) {
    try {
      return assert.deepEqual(await read(), expected);
    } catch (error) {
      if (tries === 0) throw error;
      await new Promise((resume) => setTimeout(resume, 50));
    }
  }
}
