// A source page: stepping through its findings, opening its remarks, and its line in the repository.
"use strict";
/* exported targetLine */

/** @returns {number} the line that the address names, or 0 */
function targetLine() {
  return Number(/^#L(\d+)$/.exec(location.hash)?.[1] ?? 0);
}

/**
 * Points the links at the findings around the chosen line, or around the view once that line is
 * scrolled away.
 * @param {HTMLElement} steps
 * @returns {void}
 */
function stepThroughFindings(steps) {
  const lines = wordsOf(steps.dataset.lines ?? "").map(Number);
  const [previous, next] = steps.querySelectorAll("a");
  const [before, after] = [previous.getAttribute("href"), steps.dataset.after];
  const topOf = (/** @type {number} */ line) => document.getElementById(`L${line}`)?.getBoundingClientRect().top ?? NaN;

  function update() {
    const target = targetLine();
    const isInView = topOf(target) >= 0 && topOf(target) < innerHeight;
    const earlier = lines.filter((line) => (isInView ? line < target : topOf(line) < 0));
    const later = lines.slice(earlier.length).find((line) => !isInView || line > target);
    const addresses = [earlier.length ? `#L${earlier.at(-1)}` : before, later ? `#L${later}` : after];
    [previous, next].forEach((link, index) => {
      const address = addresses[index];
      if (address) link.setAttribute("href", address);
      else link.removeAttribute("href");
    });
  }

  for (const [link, key] of /** @type {const} */ ([[previous, "p"], [next, "n"]])) {
    link.title = `Or press ${key}`;
    onKey(key, () => {
      update();
      link.click();
    });
  }
  for (const type of ["hashchange", "scroll", "load"]) addEventListener(type, update);
}

/**
 * @param {Element} listing
 * @returns {void}
 */
function enhanceListing(listing) {
  const folds = listing.querySelectorAll("details");
  const remarks = makeSwitch("Remarks", folds.length ? ["Findings", "Everything"] : [], (label) => {
    for (const fold of folds) fold.open = label === "Everything";
  });
  listing.querySelector(".bar")?.append(remarks);
  const steps = listing.querySelector(".steps");
  if (steps instanceof HTMLElement) stepThroughFindings(steps);

  listing.addEventListener("pointerover", ({ target }) => {
    if (target instanceof HTMLAnchorElement && !target.href && target.parentElement?.id) target.href = `#${target.parentElement.id}`;
  });

  function followTarget() {
    const row = document.getElementById(`L${targetLine()}`);
    // What is folded is what a link to the line came for, unless the line has a warning.
    const fold = row?.nextElementSibling;
    if (fold?.matches("details:has(> .finding), :not(.hot) + details")) fold.setAttribute("open", "");
    const link = listing.querySelector("a.repository");
    if (row && link instanceof HTMLAnchorElement) {
      link.href = link.dataset.pattern?.replaceAll("{line}", String(targetLine())) ?? link.href;
      link.textContent = `Line ${targetLine()} in the repository`;
    }
  }
  addEventListener("hashchange", followTarget);
  followTarget();
}

document.querySelectorAll(".listing").forEach(enhanceListing);
