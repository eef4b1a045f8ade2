// Builds sites, serves them, and opens them in Chromium. Needs `chromium` on PATH, or its path in
// CHROMIUM. PERFSITE names a binary to use in place of `cargo run`.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { dirname, extname, join } from "node:path";
import { after, before } from "node:test";
import { pathToFileURL } from "node:url";

import { chromium } from "playwright-core";

const TYPES = { ".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml" };
/** What Jenkins sends with archived files. */
export const JENKINS = "sandbox allow-same-origin; default-src 'none'; img-src 'self'; style-src 'self';";

const scratch = mkdtempSync(join(tmpdir(), "perfsite-"));
const servers = [];
let browser;

before(async () => {
  const executablePath = process.env.CHROMIUM ?? execFileSync("which", ["chromium"]).toString().trim();
  browser = await chromium.launch({ executablePath });
});

after(async () => {
  await browser?.close();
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
export async function open(context, root, name, { expected, ...options } = {}) {
  const page = await browser.newPage(options);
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

export async function follow(page, name) {
  await page.getByRole("link", { name, exact: true }).first().click();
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
