// One flame chart: zooming, marking frames, and moving between them by keyboard.
"use strict";
/* exported FlameChart */

/**
 * Edges are in hundredths of a percent of the root, as drawn.
 * @typedef {object} FlameFrame
 * @property {SVGElement} node
 * @property {string} tooltip
 * @property {string} name
 * @property {number} left
 * @property {number} right
 * @property {number} top in pixels
 * @property {FlameFrame | undefined} parent
 */

const FLAME_WIDTH = 10_000;
const CHARACTER_PIXELS = 7;
const LABEL_MARGIN = 8;

/**
 * A figure is shown whole or not at all, since a clipped one would read as another number.
 * @param {FlameFrame} frame
 * @param {number} room in characters
 * @returns {string}
 */
function frameLabel({ name, tooltip }, room) {
  const amount = tooltip.slice(name.length + 2).split(" (")[0];
  // In `a::b::c` the end says the most.
  const last = /(?:::|\/)([^:/<>]+)$/.exec(name)?.[1] ?? name;
  const fitting = [`${name}  ${amount}`, name, last].find((label) => label.length <= room);
  return fitting ?? (room < 4 ? "" : `${last.slice(0, room - 1)}…`);
}

class FlameChart {
  /**
   * @param {SVGSVGElement} svg
   * @param {() => void} onZoom called when the reader zooms
   */
  constructor(svg, onZoom) {
    this.svg = svg;
    this.onZoom = onZoom;
    /** @type {FlameFrame[]} */
    this.frames = [];
    for (const rect of svg.querySelectorAll(":scope > * > title + rect")) {
      const node = /** @type {SVGElement} */ (rect.parentNode);
      const [x, width, top, height] = ["x", "width", "y", "height"].map((name) => parseFloat(rect.getAttribute(name) ?? ""));
      const [left, right] = [Math.round(x * 100), Math.round((x + width) * 100)];
      const tooltip = rect.previousSibling?.textContent ?? "";
      const name = tooltip.slice(0, tooltip.lastIndexOf(": "));
      const parent = this.frames.find((above) => above.top === top - height && above.left <= left && right <= above.right);
      const frame = { node, tooltip, name, left, right, top, parent };
      this.frames.push(frame);
      node.tabIndex = top === 0 ? 0 : -1;
      if (!node.hasAttribute("href")) node.role = "button";
      node.addEventListener("click", (event) => this.activate(frame, event));
      node.addEventListener("keydown", (event) => this.move(frame, event));
      for (const type of ["focus", "pointerenter"]) node.addEventListener(type, () => this.describe(frame));
    }
    this.zoomed = this.frames[0];
    this.line = element("p", { className: "frame", hidden: this.frames.length < 2 });
    svg.after(this.line);
    svg.addEventListener("pointerleave", () => this.describe());
    addEventListener("resize", () => this.zoom(this.zoomed));
  }

  /** @param {FlameFrame} [frame] the one under the pointer or with the focus */
  describe(frame) {
    const isZoomed = this.zoomed !== this.frames[0];
    if (frame || !isZoomed) {
      this.line.textContent = frame?.tooltip ?? "Click a frame to zoom, and again to open it. Arrow keys move between frames.";
      return;
    }
    const href = this.linkOf(this.zoomed);
    const reset = element("button", { type: "button", onclick: () => this.zoomByHand(this.frames[0]) }, "Reset zoom");
    this.line.replaceChildren(reset, " · ", href ? element("a", { href }, this.zoomed.tooltip) : this.zoomed.tooltip);
  }

  /**
   * A frame that already fills the chart, one that stands for many, or a click with a modifier,
   * follows the link. Space only ever zooms.
   * @param {FlameFrame} frame
   * @param {MouseEvent | KeyboardEvent} event
   */
  activate(frame, event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    const isRest = frame.node.classList.contains("rest");
    const isSpace = event instanceof KeyboardEvent && event.key === " ";
    if (!isSpace && (isRest || (frame === this.zoomed && this.linkOf(frame)))) return;
    event.preventDefault();
    if (!isRest) this.zoomByHand(frame);
  }

  /**
   * @param {FlameFrame} frame
   * @returns {string | null} its address, unless that is this page, whose view a reload would drop
   */
  linkOf(frame) {
    const href = frame.node.getAttribute("href");
    const withoutEnding = (/** @type {string} */ path) => path.replace(/\.html$/, "");
    const isHere = href && withoutEnding(new URL(href, location.href).pathname) === withoutEnding(location.pathname);
    return isHere ? null : href;
  }

  /** @param {FlameFrame} frame */
  zoomByHand(frame) {
    this.zoom(frame);
    frame.node.focus({ preventScroll: true });
    this.describe();
    this.onZoom();
  }

  /**
   * @param {FlameFrame} frame
   * @param {KeyboardEvent} event
   */
  move(frame, event) {
    if (event.key === "Enter" || event.key === " ") return this.activate(frame, event);
    if (event.key === "Escape") return this.zoomByHand(this.frames[0]);
    const shown = this.frames.filter((other) => !other.node.hasAttribute("display"));
    const row = shown.filter((other) => other.top === frame.top).sort((a, b) => a.left - b.left);
    /** @type {Record<string, FlameFrame | undefined>} */
    const targets = {
      ArrowUp: frame.parent,
      ArrowDown: shown.find((other) => other.parent === frame),
      ArrowLeft: row[row.indexOf(frame) - 1],
      ArrowRight: row[row.indexOf(frame) + 1],
    };
    if (!(event.key in targets) || event.altKey || event.metaKey) return;
    event.preventDefault();
    targets[event.key]?.node.focus();
  }

  /** @param {FlameFrame} target fills the width, under its ancestors */
  zoom(target) {
    this.zoomed = target;
    const ancestors = new Set();
    for (let above = target.parent; above; above = above.parent) ancestors.add(above);
    const inside = new Set([target]);
    const [span, pixels] = [Math.max(1, target.right - target.left), this.svg.clientWidth];
    for (const frame of this.frames) {
      if (frame.parent && inside.has(frame.parent)) inside.add(frame);
      frame.node.classList.toggle("above", ancestors.has(frame));
      frame.node.tabIndex = frame === target ? 0 : -1;
      if (!inside.has(frame) && !ancestors.has(frame)) {
        frame.node.setAttribute("display", "none");
        continue;
      }
      frame.node.removeAttribute("display");
      const fills = frame === target || ancestors.has(frame);
      const [x, width] = fills ? [0, 1] : [(frame.left - target.left) / span, (frame.right - frame.left) / span];
      this.relabel(frame, frameLabel(frame, Math.floor((width * pixels - LABEL_MARGIN) / CHARACTER_PIXELS)));
      for (const shape of frame.node.querySelectorAll("rect, svg")) {
        shape.setAttribute("x", `${100 * x}%`);
        shape.setAttribute("width", `${100 * width}%`);
      }
    }
    this.describe();
  }

  /**
   * @param {FlameFrame} frame
   * @param {string} label
   */
  relabel({ node, top }, label) {
    // A narrow frame was drawn without a label, and borrows the shape of the root's.
    const box = node.querySelector("svg") ?? (label ? this.svg.querySelector("svg")?.cloneNode(true) : null);
    if (!(box instanceof SVGElement) || !box.firstChild) return;
    box.setAttribute("y", String(top));
    box.firstChild.textContent = label;
    if (!box.parentNode) node.append(box);
  }

  /**
   * Marks the frames whose name has all the words.
   * @param {string[]} words
   * @returns {{count: number, share: number}} a match under another adds nothing to the share
   */
  find(words) {
    const covered = new Set();
    let [count, width] = [0, 0];
    /** @param {FlameFrame} frame */
    const hasWords = (frame) => words.length > 0 && words.every((word) => frame.name.toLowerCase().includes(word));
    // The root is the whole width, so it would hide the share of any other match.
    const isFoundBelowRoot = this.frames.some((frame) => frame.parent && hasWords(frame));
    for (const frame of this.frames) {
      const isMatch = hasWords(frame) && (frame.parent !== undefined || !isFoundBelowRoot);
      frame.node.classList.toggle("match", isMatch);
      if (isMatch) count++;
      if (isMatch && !covered.has(frame.parent)) width += frame.right - frame.left;
      if (isMatch || covered.has(frame.parent)) covered.add(frame);
    }
    return { count, share: width / FLAME_WIDTH };
  }
}
