// The search box in the header. Its index loads when the box is first used.
"use strict";

/**
 * @typedef {object} SearchEntry
 * @property {string} kind
 * @property {string} label
 * @property {string} detail
 * @property {string} address from the site's root
 * @property {string} name the label in lower case
 * @property {string} text all that finds it, in lower case
 * @property {string} symbol the start of a routine's mangled name, in lower case, or nothing
 */

const SEARCH_RESULTS = 30;
const NOT_ROUTINES = ["guide", "note", "module", "run", "file", "finding"];

/**
 * @param {SearchEntry} entry one that has all the words
 * @param {string[]} words
 * @param {string} query the words, joined
 * @returns {number} 0 for the whole name or its last part, up to 4 for words found only beside it
 */
function searchTier({ kind, name }, words, query) {
  if (!words.every((word) => name.includes(word))) return 4;
  // A finding's title names a routine, which should come first.
  if (kind === "finding") return 3;
  const startsPart = (/** @type {number} */ at) => at === 0 || (at > 0 && ":/. ".includes(name[at - 1]));
  if (name.endsWith(query) && startsPart(name.length - query.length)) return 0;
  return startsPart(name.indexOf(query)) ? 1 : 2;
}

/**
 * @param {SearchEntry[]} entries in rank order, which breaks ties
 * @param {string[]} words
 * @returns {{best: SearchEntry[], total: number}}
 */
function searchEntries(entries, words) {
  /** @type {SearchEntry[][]} */
  const tiers = [[], [], [], [], []];
  const query = words.join(" ");
  let total = 0;
  for (const entry of entries) {
    if (!words.every((word) => entry.text.includes(word))) continue;
    const tier = tiers[searchTier(entry, words, query)];
    if (tier.length < SEARCH_RESULTS) tier.push(entry);
    total++;
  }
  return { best: tiers.flat().slice(0, SEARCH_RESULTS), total };
}

/**
 * For a query such as `sqlite3.c:120000`, that line of each file that it may mean. A compiler's
 * `a.c:12:3` and a path from another folder work too.
 * @param {SearchEntry[]} entries
 * @param {string} query
 * @returns {SearchEntry[]}
 */
function searchLines(entries, query) {
  const [, typed, digits] = /^(.+?):(\d[\d,]*)(?::\d*){0,2}$/.exec(query.trim().toLowerCase().replaceAll("\\", "/")) ?? [];
  const line = Number(digits?.replaceAll(",", ""));
  if (!(line > 0)) return [];
  const files = entries.filter((entry) => entry.kind === "file");
  const exact = files.filter(({ name }) => `/${name}`.endsWith(`/${typed}`) || typed.endsWith(`/${name}`));
  const found = exact.length ? exact : files.filter(({ name }) => name.includes(typed));
  return found.map((file) => ({ ...file, kind: "line", label: `${file.label}:${line}`, address: `${file.address}#L${line}` }));
}

/**
 * @param {string} text
 * @param {string} wanted one character
 * @returns {number} its last position outside any brackets, or -1
 */
function lastOutsideBrackets(text, wanted) {
  for (let at = text.length - 1, depth = 0; at >= 0; at--) {
    depth += Number(")>}]".includes(text[at])) - Number("(<{[".includes(text[at]));
    if (text[at] === wanted && depth === 0) return at;
  }
  return -1;
}

/**
 * Takes from a function's name what demanglers and profilers disagree on, as `model/spelling.rs` does.
 * @param {string} spelled in lower case
 * @returns {{plain: string, bare: string, parameters: string}} `bare` also lacks template arguments
 */
function nameParts(spelled) {
  let name = spelled
    .replace(/\(anonymous namespace\)::|\[[0-9a-f]+\](?=::)|\[abi:\w+\]|::h[0-9a-f]{16}/g, "")
    .replace(/ ?(\[clone |\.(cold|isra|constprop|part|llvm|lto_priv|specialized)\b|@plt|\+0x[0-9a-f]+$).*/, "")
    .replace(/([<,] ?)(?:\([^()]*\))?(-?\d+)(?:ull|ul|ll|u|l|(?:: )?[iu](?:size|\d+))?\b/g, "$1$2")
    .replace(/\)( |&|const|volatile|noexcept)*$/, ")");
  const open = name.endsWith(")") ? lastOutsideBrackets(name, "(") : -1;
  const parameters = open > 0 && !name.slice(0, open).endsWith("operator") ? name.slice(open) : "";
  name = name.slice(0, name.length - parameters.length).trim();
  const plain = name.slice(lastOutsideBrackets(name.split("operator")[0], " ") + 1).replaceAll(" ", "");
  // Rust's `<T as Trait>::f` starts with a bracket that holds no arguments.
  const innermostArguments = /(?<!^|operator<?)(::)?<[^<>]*>/g;
  let bare = plain;
  while (bare.search(innermostArguments) >= 0) bare = bare.replace(innermostArguments, "");
  return { plain, bare, parameters: parameters.replaceAll(" ", "") };
}

/**
 * The routines that a query means if it is a symbol, or a name as a heading or a profiler spells it.
 * @param {SearchEntry[]} entries
 * @param {string} query
 * @returns {SearchEntry[]} the same instantiation and overload first
 */
function searchSpellings(entries, query) {
  const typed = query.trim().toLowerCase().replace(/^_(?=_[zr])/, "");
  if (/^(_[zr_]|\?)../.test(typed)) {
    const found = entries.filter(({ symbol }) => symbol && (typed.startsWith(symbol) || symbol.startsWith(typed)));
    const distance = (/** @type {SearchEntry} */ { symbol }) => Math.abs(symbol.length - typed.length);
    if (found.length) return found.sort((a, b) => distance(a) - distance(b));
  }
  if (!/[(<[+@.]|::h[0-9a-f]{16}/.test(typed)) return [];
  const wanted = nameParts(typed);
  const lastWord = wanted.bare.match(/\w+/g)?.at(-1);
  /** @type {SearchEntry[][]} */
  const tiers = [[], [], [], []];
  for (const entry of entries) {
    if (!lastWord || NOT_ROUTINES.includes(entry.kind) || !entry.name.includes(lastWord)) continue;
    const { plain, bare } = nameParts(entry.name);
    if (!`::${bare}`.endsWith(`::${wanted.bare}`)) continue;
    const isOverload = wanted.parameters && entry.detail.toLowerCase().replaceAll(" ", "").startsWith(wanted.parameters);
    tiers[(plain === wanted.plain ? 0 : 2) + (isOverload ? 0 : 1)].push(entry);
  }
  return tiers.flat();
}

/**
 * @param {SearchEntry} entry
 * @param {number} index
 * @returns {HTMLAnchorElement}
 */
function searchOption({ kind, label, detail, address }, index) {
  return element(
    "a",
    { href: siteAddress(address), id: `search-result-${index}`, role: "option", tabIndex: -1 },
    element("span", { className: "tag" }, kind),
    element("span", {}, label),
    element("small", {}, detail),
  );
}

/**
 * @param {HTMLElement} header
 * @returns {void}
 */
function addSearch(header) {
  const input = element("input", { type: "text", role: "combobox", ariaLabel: "Search", ariaAutoComplete: "list" });
  Object.assign(input, { placeholder: "Search  /", autocomplete: "off", spellcheck: false });
  const results = element("div", { id: "search-results", role: "listbox", ariaLabel: "Results" });
  const status = element("small", { role: "status" });
  const popup = element("div", { className: "results" }, results, status);
  input.setAttribute("aria-controls", results.id);
  header.append(element("div", { className: "search", role: "search" }, input, popup));

  /** @type {SearchEntry[]} */
  const entries = [];
  /** @type {HTMLAnchorElement[]} */
  let options = [];
  let chosen = 0;
  /** What to say until the whole index is here. */
  let pending = "Searching…";
  let isEnterWaiting = false;
  let isRefreshDue = false;
  /** @type {Element | null} */
  let focusedBefore = null;

  /** @param {boolean} isOpen */
  function setOpen(isOpen) {
    popup.hidden = !isOpen;
    input.ariaExpanded = String(isOpen);
    if (!isOpen) input.removeAttribute("aria-activedescendant");
  }

  /** @param {number} index */
  function choose(index) {
    chosen = index;
    options.forEach((option, at) => (option.ariaSelected = String(at === index)));
    if (options[index]) input.setAttribute("aria-activedescendant", options[index].id);
    else input.removeAttribute("aria-activedescendant");
    options[index]?.scrollIntoView({ block: "nearest" });
  }

  function show() {
    const words = wordsOf(input.value);
    setOpen(words.length > 0 && document.activeElement === input);
    if (popup.hidden) return;
    const meant = new Set([...searchLines(entries, input.value), ...searchSpellings(entries, input.value)]);
    const others = searchEntries(meant.size ? entries.filter((entry) => !meant.has(entry)) : entries, words);
    const [best, total] = [[...meant, ...others.best].slice(0, SEARCH_RESULTS), meant.size + others.total];
    options = best.map(searchOption);
    results.replaceChildren(...options);
    results.hidden = total === 0;
    const count = total > best.length ? `The best ${best.length} of ${counted(total, "result")}` : counted(total, "result");
    status.textContent = pending || (total ? count : "No routine, file, finding or page has these words");
    choose(chosen < options.length ? chosen : 0);
  }

  async function load() {
    try {
      await loadRows("search", (rows) => {
        for (const [kind, label, detail, address, more, symbol] of rows) {
          const text = `${label}\n${detail}\n${more}`.toLowerCase();
          entries.push({ kind, label, detail, address, name: label.toLowerCase(), text, symbol: symbol.toLowerCase() });
        }
        if (isRefreshDue) return;
        isRefreshDue = true;
        setTimeout(() => {
          isRefreshDue = false;
          if (pending) show();
        }, entries.length === rows.length ? 0 : 200);
      });
      pending = "";
    } catch (error) {
      pending = String(error);
    }
    show();
    if (isEnterWaiting && !popup.hidden) options[chosen]?.click();
  }

  input.addEventListener("focus", load, { once: true });
  input.addEventListener("focus", show);
  input.addEventListener("blur", () => setOpen(false));
  input.addEventListener("input", () => {
    [chosen, isEnterWaiting] = [0, false];
    show();
  });
  input.addEventListener("keydown", (event) => {
    if (event.isComposing) return;
    if (event.key === "Escape") {
      input.blur();
      if (focusedBefore instanceof HTMLElement || focusedBefore instanceof SVGElement) focusedBefore.focus({ preventScroll: true });
    }
    if (popup.hidden) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && options.length) {
      event.preventDefault();
      choose((chosen + step + options.length) % options.length);
    } else if (event.key === "Enter") {
      // The best result may not have arrived yet.
      isEnterWaiting = pending !== "" && chosen === 0;
      if (!isEnterWaiting) options[chosen]?.click();
    }
  });
  // Pressing a result must not take the focus, or the list would close before the click.
  popup.addEventListener("mousedown", (event) => event.preventDefault());
  results.addEventListener("click", () => input.blur());
  onKey("/", () => {
    focusedBefore = document.activeElement;
    input.focus({ preventScroll: true });
    input.setSelectionRange(0, input.value.length);
  });
  setOpen(false);
}

document.querySelectorAll("body > header").forEach((header) => addSearch(/** @type {HTMLElement} */ (header)));
