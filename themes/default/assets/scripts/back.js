// After Back, returns the reader to the place, the open folds and the link that they left a page by.
// A browser does that only for what is there when the page loads, and scripts add rows later.
"use strict";
/* exported returnToPlace */

/** Once the reader acts, rows that arrive late must not move them. */
let hasReaderActed = false;
for (const type of ["pointerdown", "keydown", "wheel"]) addEventListener(type, () => (hasReaderActed = true), { passive: true });

/** @returns {HTMLDetailsElement[]} without those of the file tree, which are built as they are opened */
function foldsInPage() {
  return /** @type {HTMLDetailsElement[]} */ ([...document.querySelectorAll("main section details")]);
}

/**
 * @param {string | null} href
 * @returns {(HTMLElement | SVGElement)[]}
 */
function linksTo(href) {
  const links = /** @type {(HTMLElement | SVGElement)[]} */ ([...document.querySelectorAll("main a[href]")]);
  return links.filter((link) => link.getAttribute("href") === href);
}

document.addEventListener("click", ({ target, defaultPrevented }) => {
  const link = target instanceof Element ? target.closest("a[href]") : null;
  const href = link?.getAttribute("href");
  if (!href || href.startsWith("#") || defaultPrevented) return;
  const open = foldsInPage().flatMap((fold, index) => (fold.open ? [index] : []));
  history.replaceState({ place: { top: scrollY, open, href, link: linksTo(href).findIndex((other) => other === link) } }, "");
});

/** @returns {boolean} whether the reader was put back where they had been */
function returnToPlace() {
  const place = history.state?.place;
  if (!place || hasReaderActed) return false;
  const open = new Set(place.open);
  foldsInPage().forEach((fold, index) => (fold.open ||= open.has(index)));
  scrollTo(0, place.top);
  linksTo(place.href)[place.link]?.focus({ preventScroll: true });
  return true;
}

addEventListener("pageshow", () => {
  const isReload = performance.getEntriesByType("navigation").some((entry) => "type" in entry && entry.type === "reload");
  if (isReload) history.replaceState(null, "");
  else returnToPlace();
});
