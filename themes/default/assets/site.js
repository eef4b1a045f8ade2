// What the files in scripts/ share. They are appended to this one when the site is built.
// Every page can be read without them.
"use strict";
/* exported element, makeSwitch, press, readView, writeView, wordsOf, onKey, loadRows, perfsiteData, siteAddress, counted */

const siteRoot = new URL("..", /** @type {HTMLScriptElement} */ (document.currentScript).src);

/**
 * @param {string} path from the site's root
 * @returns {string}
 */
function siteAddress(path) {
  return new URL(path, siteRoot).href;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/**
 * @param {number} count
 * @param {string} noun
 * @returns {string}
 */
function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * @param {string} query
 * @returns {string[]} its words, in lower case
 */
function wordsOf(query) {
  return query.toLowerCase().split(/\s+/).filter(Boolean);
}

/**
 * A row of buttons, of which one is pressed. It is hidden if there is no choice.
 * @param {string} name
 * @param {string[]} labels
 * @param {(label: string) => void} choose
 * @returns {HTMLElement}
 */
function makeSwitch(name, labels, choose) {
  const group = element("span", { className: "switch", role: "group", ariaLabel: name, hidden: labels.length < 2 });
  for (const label of labels) {
    const onclick = () => {
      press(group, label);
      choose(label);
    };
    group.append(element("button", { type: "button", value: label, onclick }, label || "default"));
  }
  press(group, labels[0]);
  return group;
}

/**
 * @param {HTMLElement} group
 * @param {string | undefined} label
 * @returns {void}
 */
function press(group, label) {
  for (const button of group.querySelectorAll("button")) button.ariaPressed = String(button.value === label);
}

/**
 * Runs `act` when a key is pressed outside any field.
 * @param {string} key
 * @param {() => void} act
 * @returns {void}
 */
function onKey(key, act) {
  document.addEventListener("keydown", (event) => {
    const isTyping = event.target instanceof Element && event.target.closest("input, select, textarea");
    if (event.key !== key || isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    act();
  });
}

/** @returns {URLSearchParams} the state of the view, which lives in the address's fragment */
function readView() {
  return new URLSearchParams(location.hash.includes("=") ? location.hash.slice(1) : "");
}

/**
 * @param {Record<string, string | null>} changes `null` removes a key
 * @returns {void}
 */
function writeView(changes) {
  const view = readView();
  for (const [key, value] of Object.entries(changes)) {
    if (value === null) view.delete(key);
    else view.set(key, value);
  }
  const address = new URL(location.href);
  address.hash = view.toString();
  try {
    history.replaceState(null, "", address);
  } catch {
    // Some browsers refuse this on file://, and Safari after a hundred calls in quick succession.
    location.replace(`#${view}`);
  }
}

/** @type {WeakMap<object, {parts: number, packed: string}>} */
const deliveries = new WeakMap();

/**
 * Each script in data/ calls this.
 * @param {number} parts how many scripts its rows are spread over
 * @param {string} packed its own rows: JSON, deflated, in base64
 * @returns {void}
 */
function perfsiteData(parts, packed) {
  if (document.currentScript) deliveries.set(document.currentScript, { parts, packed });
}

/**
 * @param {string} name
 * @param {number} number from 1
 * @returns {Promise<{parts: number, rows: any[]}>}
 */
async function loadPart(name, number) {
  const path = `data/${name}-${number}.js`;
  const script = element("script", { src: siteAddress(path) });
  await new Promise((settle) => {
    script.onload = script.onerror = settle;
    document.head.append(script);
  });
  script.remove();
  const delivery = deliveries.get(script);
  if (!delivery) throw new Error(`${path} did not load. Reload the page, or copy the whole site.`);
  const text = atob(delivery.packed);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  const json = new Response(bytes).body?.pipeThrough(new DecompressionStream("deflate"));
  return { parts: delivery.parts, rows: await new Response(json).json() };
}

/**
 * Loads what `src/site/data.rs` wrote under a name.
 * @param {string} name
 * @param {(rows: any[]) => void} take gets each part's rows, in order, as they arrive
 * @returns {Promise<void>}
 */
async function loadRows(name, take) {
  const { parts, rows } = await loadPart(name, 1);
  const rest = Array.from({ length: parts - 1 }, (_, index) => loadPart(name, index + 2));
  // A failure is reported once, when its turn comes.
  Promise.allSettled(rest);
  take(rows);
  for (const part of rest) take((await part).rows);
}

// Not every browser lets the keyboard reach what scrolls.
for (const box of document.querySelectorAll(".scroll, .prose pre, .card:has(> .chart.wide)")) {
  if (box.scrollWidth > box.clientWidth) box.setAttribute("tabindex", "0");
}
