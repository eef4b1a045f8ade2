// After Back, returns the reader to the place and the link that they left a page by. A browser does
// that only for what is there when the page loads, and scripts add rows and zoom charts later.
"use strict";
/* exported returnToPlace */

/** @returns {(HTMLElement | SVGElement)[]} */
function linksInPage() {
  return /** @type {(HTMLElement | SVGElement)[]} */ ([...document.querySelectorAll("main a[href]")]);
}

document.addEventListener("click", ({ target, defaultPrevented }) => {
  const link = target instanceof Element && target.closest("a[href]");
  if (!link || defaultPrevented || link.getAttribute("href")?.startsWith("#")) return;
  const place = { top: scrollY, link: linksInPage().findIndex((other) => other === link) };
  history.replaceState({ place }, "");
});

/** @returns {boolean} whether the reader has been here before */
function returnToPlace() {
  const place = history.state?.place;
  if (!place) return false;
  scrollTo(0, place.top);
  linksInPage()[place.link]?.focus({ preventScroll: true });
  return true;
}

addEventListener("pageshow", () => {
  const isReload = performance.getEntriesByType("navigation").some((entry) => "type" in entry && entry.type === "reload");
  if (isReload) history.replaceState(null, "");
  else returnToPlace();
});
