// Adds switches, sorting and filtering. Every page is complete without this script.
"use strict";

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function element(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

/**
 * Adds a row of buttons to a card's heading, with one of them pressed.
 * @param {Element} card
 * @param {string[]} labels
 * @param {(label: string) => void} choose
 * @returns {HTMLButtonElement[]}
 */
function addSwitch(card, labels, choose) {
  const buttons = labels.map((label) => element("button", { type: "button", textContent: label }));
  for (const button of buttons) {
    button.addEventListener("click", () => {
      press(buttons, button.textContent);
      choose(button.textContent);
    });
  }
  press(buttons, labels[0]);
  if (buttons.length > 1) {
    const group = element("span", { className: "switch" });
    const switches = card.querySelector(".switches") ?? element("span", { className: "switches" });
    group.append(...buttons);
    switches.append(group);
    card.querySelector("h2")?.append(switches);
  }
  return buttons;
}

/**
 * @param {HTMLButtonElement[]} buttons
 * @param {string | undefined} label
 * @returns {void}
 */
function press(buttons, label) {
  for (const button of buttons) button.ariaPressed = String(button.textContent === label);
}

/**
 * Shows one of a card's flame charts at a time, chosen by target and by weight.
 * @param {Element} card
 * @returns {void}
 */
function switchCharts(card) {
  const figures = [...card.querySelectorAll("figure")];
  if (figures.length < 2) return;
  const chosen = { variant: figures[0].dataset.variant, weight: figures[0].dataset.weight };
  const [variants, weights] = /** @type {const} */ (["variant", "weight"]).map((key) => {
    const labels = new Set(figures.map((figure) => figure.dataset[key] ?? ""));
    return addSwitch(card, [...labels], (label) => {
      chosen[key] = label;
      show();
    });
  });

  /** @returns {void} */
  function show() {
    const ofVariant = figures.filter((figure) => figure.dataset.variant === chosen.variant);
    const shown = ofVariant.find((figure) => figure.dataset.weight === chosen.weight) ?? ofVariant[0];
    for (const figure of figures) figure.hidden = figure !== shown;
    for (const button of weights) {
      button.hidden = !ofVariant.some((figure) => figure.dataset.weight === button.textContent);
    }
    press(variants, shown.dataset.variant);
    press(weights, shown.dataset.weight);
  }
  card.classList.add("switched");
  show();
}

/**
 * @param {Element} listing
 * @returns {void}
 */
function switchRemarks(listing) {
  const folds = listing.querySelectorAll("details");
  if (folds.length === 0) return;
  addSwitch(listing, ["Findings", "Everything"], (label) => {
    for (const fold of folds) fold.open = label === "Everything";
  });
}

/**
 * Sorts the rows in view by a column. A value that was not measured goes last either way.
 * @param {HTMLTableElement} table
 * @returns {void}
 */
function makeSortable(table) {
  const headings = [...table.querySelectorAll("th")];
  for (const heading of headings) {
    const isNumeric = heading.classList.contains("n");
    const button = element("button", { type: "button", textContent: heading.textContent });
    heading.replaceChildren(button);
    button.addEventListener("click", () => {
      const descending = heading.ariaSort ? heading.ariaSort === "ascending" : isNumeric;
      for (const other of headings) other.ariaSort = null;
      heading.ariaSort = descending ? "descending" : "ascending";
      const rows = [...table.tBodies[0].rows].sort((first, second) => {
        const [a, b] = [first, second].map((row) => row.cells[heading.cellIndex]);
        const [x, y] = [a, b].map((cell) => Number(cell.dataset.n ?? cell.textContent));
        const order = isNumeric ? x - y : a.textContent.localeCompare(b.textContent, "en", { numeric: true });
        if (Number.isNaN(order)) return Number(Number.isNaN(x)) - Number(Number.isNaN(y));
        return descending ? -order : order;
      });
      table.tBodies[0].append(...rows);
    });
  }
}

/**
 * Hides the rows that lack any of the typed words.
 * @param {HTMLElement} card
 * @returns {void}
 */
function addFilter(card) {
  /** @type {HTMLElement[]} */
  const rows = Array.from(card.querySelectorAll(card.dataset.filter ?? ""));
  if (rows.length < 2) return;
  const label = "Filter this page by name, file or text";
  const input = element("input", { type: "search", placeholder: label, ariaLabel: label });
  const count = element("small", { role: "status" });
  input.addEventListener("input", () => {
    const words = input.value.toLowerCase().split(/\s+/);
    for (const row of rows) {
      const text = row.textContent.toLowerCase();
      row.hidden = !words.every((word) => text.includes(word));
    }
    count.textContent = input.value && `${rows.filter((row) => !row.hidden).length} of ${rows.length}`;
  });
  const bar = element("div", { className: "filter" });
  bar.append(input, count);
  card.prepend(bar);
}

document.querySelectorAll(".charts").forEach(switchCharts);
document.querySelectorAll(".listing").forEach(switchRemarks);
for (const table of document.querySelectorAll("table")) {
  if (table.closest(".sortable")) makeSortable(table);
}
for (const card of document.querySelectorAll("section")) {
  if (card.dataset.filter) addFilter(card);
}
