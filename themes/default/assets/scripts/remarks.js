// In a large build, the raw remarks of a source page are data. They load when a line's fold is opened.
"use strict";

/**
 * @param {HTMLElement} notice tells a reader without scripts what is missing, and names the data
 * @returns {void}
 */
function fillFoldsOnDemand(notice) {
  notice.hidden = true;
  /** @type {Promise<Map<string, string>> | undefined} */
  let loading;
  const filled = new WeakSet();
  let waiting = 0;

  /** @returns {Promise<Map<string, string>>} the site's own markup, by the id of its line */
  async function load() {
    const byLine = new Map();
    await loadRows(notice.dataset.remarks ?? "", (rows) => {
      for (const [line, html] of rows) byLine.set(`L${line}`, (byLine.get(`L${line}`) ?? "") + html);
    });
    return byLine;
  }

  /** @param {Element} fold */
  async function fill(fold) {
    filled.add(fold);
    waiting++;
    try {
      fold.insertAdjacentHTML("beforeend", (await (loading ??= load())).get(fold.previousElementSibling?.id ?? "") ?? "");
    } catch (error) {
      fold.append(String(error));
    }
    // After Back, the folds that were open are filled again, which moves the reader's place.
    if (--waiting === 0) returnToPlace();
  }

  /** @param {Event} event */
  function onToggle({ target }) {
    if (target instanceof HTMLDetailsElement && target.parentElement === notice.parentElement && !filled.has(target)) fill(target);
  }
  // This event does not bubble.
  notice.parentElement?.addEventListener("toggle", onToggle, true);
}

document.querySelectorAll("[data-remarks]").forEach((notice) => fillFoldsOnDemand(/** @type {HTMLElement} */ (notice)));
