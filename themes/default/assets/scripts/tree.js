// The file tree beside a source page, from one list that all of them share.
"use strict";

/**
 * @typedef {object} TreeFile
 * @property {string[]} names of its folders, then its own
 * @property {string} page its first part's address
 * @property {number} findings
 * @property {boolean} isLibrary
 * @property {number[]} starts the first line of each part
 */

/**
 * @param {TreeFile} file
 * @param {number} index from 0
 * @returns {string}
 */
function partAddress(file, index) {
  return index > 0 ? file.page.replace(/\.html$/, `-${index + 1}.html`) : file.page;
}

/**
 * @param {TreeFile[]} files
 * @returns {HTMLElement | string}
 */
function findingCount(files) {
  const count = files.reduce((sum, file) => sum + file.findings, 0);
  return count ? element("small", { title: counted(count, "finding") }, count.toLocaleString("en")) : "";
}

/**
 * A folder, filled when it is first opened.
 * @param {string} label
 * @param {TreeFile[]} files
 * @param {number} depth how many of their names lead to the folder
 * @param {TreeFile | undefined} current
 * @returns {HTMLDetailsElement}
 */
function treeFolder(label, files, depth, current) {
  const folder = element("details", {}, element("summary", {}, label));
  const fill = () => folder.append(treeEntries(files, depth, current));
  folder.open = current !== undefined && files.includes(current);
  if (folder.open) fill();
  else folder.addEventListener("toggle", fill, { once: true });
  return folder;
}

/**
 * @param {TreeFile[]} files
 * @param {number} depth
 * @param {TreeFile | undefined} current
 * @returns {DocumentFragment} folders, then files
 */
function treeEntries(files, depth, current) {
  /** @type {Map<string, TreeFile[]>} */
  const folders = new Map();
  for (const file of files.filter((file) => file.names.length > depth + 1)) {
    if (!folders.has(file.names[depth])) folders.set(file.names[depth], []);
    folders.get(file.names[depth])?.push(file);
  }
  const entries = new DocumentFragment();
  for (const inside of folders.values()) {
    // A folder that holds only one other shares its row.
    const { names } = inside[0];
    const isShared = (/** @type {number} */ at) => inside.every((file) => file.names.length > at + 1 && file.names[at] === names[at]);
    let end = depth + 1;
    while (isShared(end)) end++;
    entries.append(treeFolder(names.slice(depth, end).join("/") || "/", inside, end, current));
  }
  for (const file of files.filter((file) => file.names.length === depth + 1)) {
    const link = { href: file.page, ariaCurrent: file === current ? "page" : null };
    entries.append(element("a", link, element("span", {}, file.names[depth]), findingCount([file])));
  }
  return entries;
}

const missingLine = element("small", { role: "status" });

/**
 * Sends a link to a line on to the part of the file that now holds it, or says that none does.
 * @param {TreeFile} file
 * @param {string} here
 * @returns {void}
 */
function goToPart(file, here) {
  const line = targetLine();
  const part = partAddress(file, file.starts.filter((start) => start <= line).length - 1);
  if (line > 0 && part !== here) return location.replace(part + location.hash);
  missingLine.remove();
  if (line === 0 || document.getElementById(`L${line}`)) return;
  missingLine.textContent = `The report has no line ${line.toLocaleString("en")} of this file.`;
  document.querySelector(".listing > .bar")?.append(missingLine);
}

/**
 * @param {Element} tree
 * @returns {Promise<void>}
 */
async function addTree(tree) {
  /** @type {TreeFile[]} */
  const files = [];
  await loadRows("files", (rows) => {
    for (const [path, page, findings, isLibrary, starts] of rows) {
      files.push({ names: path.split("/"), page: siteAddress(page), findings, isLibrary, starts });
    }
  });
  // Some hosts serve a page without its extension.
  const here = location.href.replace(/(\.html)?([?#].*)?$/, ".html");
  const current = files.find((file) => file.starts.some((_, index) => partAddress(file, index) === here));
  if (current) {
    addEventListener("hashchange", () => goToPart(current, here));
    goToPart(current, here);
  }
  const libraries = files.filter((file) => file.isLibrary);
  const all = element("details", {}, element("summary", {}, "Files"));
  all.append(treeEntries(files.filter((file) => !file.isLibrary), 0, current));
  if (libraries.length) all.append(treeFolder("Libraries", libraries, 0, current));
  all.open = getComputedStyle(tree).position === "sticky";
  tree.replaceChildren(all);
  const top = tree.querySelector("[aria-current]")?.getBoundingClientRect().top ?? 0;
  tree.scrollTop = top - tree.getBoundingClientRect().top - tree.clientHeight / 2;
}

// If the list does not load, the link to the Sources page stays.
document.querySelectorAll("nav.tree").forEach((tree) => addTree(tree).catch(console.warn));
