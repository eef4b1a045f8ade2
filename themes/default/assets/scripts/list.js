// Sorts and filters a list over all its rows. Rows stay text until they are shown, since building
// elements for 100,000 would take seconds. They are the site's own markup, with all input escaped.
"use strict";

/** @typedef {{html: string, facets: string[], text?: string}} ListRow */
/** @typedef {HTMLInputElement | HTMLSelectElement} ListField */

const ROWS_AT_ONCE = 500;
/** @type {Record<string, string>} */
const ENTITIES = { "&lt;": "<", "&gt;": ">", "&amp;": "&", "&quot;": '"', "&nbsp;": " " };

/**
 * @param {string} html
 * @returns {string} its text, in lower case
 */
function textOfMarkup(html) {
  const text = html.replace(/<\/(?:td|p|span)>/g, " ").replace(/<[^>]*>/g, "");
  return text.replace(/&\w+;/g, (entity) => ENTITIES[entity] ?? entity).toLowerCase();
}

/**
 * A value that was not measured goes last either way.
 * @param {ListRow[]} rows
 * @param {HTMLTableCellElement} heading
 * @param {boolean} descending
 * @returns {ListRow[]}
 */
function sortRows(rows, heading, descending) {
  const sign = descending ? -1 : 1;
  const cells = rows.map((row) => "<td" + row.html.split("<td", heading.cellIndex + 2)[heading.cellIndex + 1]);
  const order = [...rows.keys()];
  if (heading.classList.contains("n")) {
    const values = cells.map((cell) => parseFloat(/^<td[^>]* data-n="([^"]*)"/.exec(cell)?.[1] ?? textOfMarkup(cell).replaceAll(",", "")));
    const isAbsent = (/** @type {number} */ index) => Number(Number.isNaN(values[index]));
    order.sort((a, b) => isAbsent(a) - isAbsent(b) || sign * (values[a] - values[b]) || 0);
  } else {
    // Padding puts line 9 before line 10, several times faster than a collator does.
    const keys = cells.map((cell) => textOfMarkup(cell).replace(/\d+/g, (digits) => digits.padStart(12, "0")));
    order.sort((a, b) => sign * (Number(keys[a] > keys[b]) - Number(keys[a] < keys[b])));
  }
  return order.map((index) => rows[index]);
}

/**
 * @param {ListRow[]} rows
 * @param {ListField} field
 * @returns {ListRow[]}
 */
function filterRows(rows, field) {
  const [words, facet] = [wordsOf(field.value), Number(field.dataset.facet)];
  if (words.length === 0) return rows;
  if (field instanceof HTMLSelectElement) return rows.filter((row) => row.facets[facet] === field.value);
  return rows.filter((row) => {
    const text = field.dataset.facet ? row.facets[facet].toLowerCase() : (row.text ??= textOfMarkup(row.html));
    return words.every((word) => text.includes(word));
  });
}

/**
 * @param {HTMLElement} list
 * @param {HTMLFormElement} form
 * @returns {void}
 */
function enhanceList(list, form) {
  const body = list.querySelector("table")?.tBodies[0];
  const headings = [...list.querySelectorAll("th")];
  const fields = /** @type {ListField[]} */ ([...form.elements]);
  const presets = fields.map((field) => (field instanceof HTMLSelectElement && field.querySelector("[selected]")?.getAttribute("value")) || "");
  const status = form.querySelector("small") ?? element("small", {});
  const total = Number(list.dataset.total);
  const more = element("button", { type: "button", className: "more", hidden: true });
  const rowsInView = () => [...(body ?? list).children].filter((row) => !row.matches("h2, form"));
  const original = rowsInView();
  list.after(more);

  /** @type {Promise<ListRow[]> | undefined} */
  let loading;
  let sorted = { key: "", rows: /** @type {ListRow[]} */ ([]) };
  let turn = 0;

  /** @returns {Promise<ListRow[]>} */
  async function load() {
    if (!list.dataset.rows) return original.map((row) => ({ html: row.outerHTML, facets: [] }));
    /** @type {ListRow[]} */
    const rows = [];
    await loadRows(list.dataset.rows, (part) => part.forEach(([html, ...facets]) => rows.push({ html, facets })));
    return rows;
  }

  /**
   * @param {ListRow[]} rows
   * @param {number} from
   * @param {number} count
   */
  function append(rows, from, count) {
    const end = Math.min(rows.length, from + count);
    (body ?? list).insertAdjacentHTML("beforeend", rows.slice(from, end).map((row) => row.html).join(""));
    more.hidden = end === rows.length;
    more.textContent = `Show more (${(rows.length - end).toLocaleString("en")} left)`;
    more.onclick = () => {
      writeView({ shown: String(end + ROWS_AT_ONCE) });
      append(rows, end, ROWS_AT_ONCE);
    };
  }

  /** In the view, `shown` is how many rows were asked for, and `row` is how many come before the one to go to. */
  async function show() {
    const [mine, view] = [++turn, readView()];
    const heading = headings.find((heading) => heading.textContent === view.get("sort"));
    const descending = view.get("order") === "desc";
    for (const other of headings) other.ariaSort = other !== heading ? null : descending ? "descending" : "ascending";
    const isChanged = Boolean(view.has("shown") || heading || fields.some((field, index) => field.value.trim() !== presets[index]));
    const pagers = [...document.querySelectorAll(".unfiltered")];
    for (const pager of pagers) pager.toggleAttribute("hidden", isChanged);
    if (!isChanged) {
      rowsInView().forEach((row) => row.remove());
      (body ?? list).append(...original);
      status.textContent = "";
      // The first page of findings is only the top of its list.
      more.hidden = !list.hasAttribute("data-partial");
      more.textContent = "Show more";
      more.onclick = () => {
        writeView({ shown: String(original.length + ROWS_AT_ONCE) });
        show();
      };
      return;
    }
    if (!loading) status.textContent = "Loading…";
    const all = await (loading ??= load()).catch((error) => void (status.textContent = String(error)));
    if (!all || mine !== turn) return;
    const key = `${heading?.cellIndex} ${descending}`;
    if (sorted.key !== key) sorted = { key, rows: heading ? sortRows(all, heading, descending) : all };
    const rows = fields.reduce(filterRows, sorted.rows);
    const [top, before] = [scrollY, Number(view.get("row")) || 0];
    rowsInView().forEach((row) => row.remove());
    append(rows, 0, Math.max(before + ROWS_AT_ONCE, Number(view.get("shown")) || 0));
    scrollTo(0, top);
    const asked = before > 0 ? rowsInView()[before] : undefined;
    asked?.classList.add("first-asked");
    if (mine > 1 || !returnToPlace()) asked?.scrollIntoView({ block: "center" });
    status.textContent = `${rows.length.toLocaleString("en")} of ${total.toLocaleString("en")}${body ? " rows" : ""}`;
  }

  function restore() {
    const view = readView();
    fields.forEach((field, index) => {
      const value = view.get(field.name) ?? presets[index];
      // A shared view may name a rule that this build has no finding of.
      if (field instanceof HTMLSelectElement && ![...field.options].some((option) => option.value === value)) {
        field.add(new Option(`${value} (0)`, value));
      }
      field.value = value;
    });
    show();
  }

  for (const heading of headings) {
    const onclick = () => {
      const descending = heading.ariaSort ? heading.ariaSort === "ascending" : heading.classList.contains("n");
      writeView({ sort: heading.textContent, order: descending ? "desc" : "asc", shown: null, row: null });
      show();
    };
    heading.replaceChildren(element("button", { type: "button", onclick }, heading.textContent));
  }
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", () => {
    // A rule's page has that rule's title and summary, so any other choice belongs on the page of all rules.
    const leavesPage = fields.some(({ value }, index) => presets[index] && value !== presets[index]);
    if (leavesPage) {
      const view = new URLSearchParams(fields.filter(({ value }) => value).map(({ name, value }) => [name, value]));
      fields.forEach((field, index) => presets[index] && (field.value = presets[index]));
      return location.assign(`${siteAddress(`${list.dataset.rows}.html`)}#${view}`);
    }
    const values = fields.map(({ name, value }, index) => [name, value === presets[index] ? null : value]);
    writeView({ ...Object.fromEntries(values), shown: null, row: null });
    show();
  });
  addEventListener("hashchange", restore);
  form.hidden = false;
  for (const fallback of document.querySelectorAll(".without-script")) fallback.toggleAttribute("hidden", true);
  restore();
}

for (const form of document.forms) {
  const list = form.closest("section");
  if (list?.matches(".list") && Number(list.dataset.total) > 0) enhanceList(list, form);
}
