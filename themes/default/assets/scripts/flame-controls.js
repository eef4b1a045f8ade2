// Shows one of a card's flame charts at a time, with switches for target and weight, and a search.
// It follows flame-chart.js, since scripts are joined in the order of their names.
"use strict";

/**
 * @param {Element} card
 * @param {string} suffix tells this card's keys in the fragment from another's
 * @returns {void}
 */
function controlCharts(card, suffix) {
  const figures = /** @type {HTMLElement[]} */ ([...card.querySelectorAll(":scope > figure:has(.flame rect)")]);
  if (figures.length === 0) return;
  /** @type {Map<HTMLElement, FlameChart>} */
  const charts = new Map();
  const [variantKey, weightKey, zoomKey, findKey] = ["target", "weight", "zoom", "find"].map((key) => key + suffix);
  const labels = (/** @type {string} */ key) => [...new Set(figures.map((figure) => figure.dataset[key] ?? ""))];
  const chooser = (/** @type {string} */ key) => (/** @type {string} */ label) => {
    writeView({ [key]: label, [zoomKey]: null });
    show();
  };
  const variants = makeSwitch("Target", labels("variant"), chooser(variantKey));
  const weights = makeSwitch("Weight", labels("weight"), chooser(weightKey));
  const input = element("input", { type: "search", placeholder: "Find frames", ariaLabel: "Find frames" });
  const status = element("small", { role: "status" });
  input.hidden = !card.querySelector(".flame > :is(a, g) ~ :is(a, g)");

  /**
   * @param {HTMLElement} figure
   * @returns {FlameChart}
   */
  function chartOf(figure) {
    const svg = /** @type {SVGSVGElement} */ (figure.querySelector(".flame"));
    /** @type {FlameChart} */
    const chart = charts.get(figure) ?? new FlameChart(svg, () => {
      const index = chart.frames.indexOf(chart.zoomed);
      writeView({ [zoomKey]: index > 0 ? String(index) : null });
    });
    charts.set(figure, chart);
    return chart;
  }

  function show() {
    const view = readView();
    const variant = labels("variant").find((label) => label === view.get(variantKey)) ?? labels("variant")[0];
    const ofVariant = figures.filter((figure) => figure.dataset.variant === variant);
    const shown = ofVariant.find((figure) => figure.dataset.weight === view.get(weightKey)) ?? ofVariant[0];
    for (const figure of figures) figure.hidden = figure !== shown;
    for (const button of weights.querySelectorAll("button")) {
      button.hidden = !ofVariant.some((figure) => figure.dataset.weight === button.value);
    }
    press(variants, variant);
    press(weights, shown.dataset.weight);

    const chart = chartOf(shown);
    chart.zoom(chart.frames[Number(view.get(zoomKey))] ?? chart.frames[0]);
    input.value = view.get(findKey) ?? "";
    const words = wordsOf(input.value);
    const { count, share } = chart.find(words);
    const percent = share < 0.001 ? "under 0.1" : (100 * share).toFixed(1);
    const found = count ? `${counted(count, "drawn frame")} · ${percent}% of the whole width` : "No drawn frame matches";
    status.textContent = words.length ? found : "";
  }

  input.addEventListener("input", () => {
    writeView({ [findKey]: input.value || null });
    show();
  });
  addEventListener("hashchange", show);
  const bar = element("div", { className: "bar" }, ...card.querySelectorAll(":scope > h2"));
  bar.append(element("span", { className: "switches" }, status, input, variants, weights));
  card.prepend(bar);
  card.classList.add("switched");
  show();
}

[...new Set([...document.querySelectorAll("figure:has(.flame)")].map((figure) => figure.parentElement))].forEach((card, index) => {
  if (card) controlCharts(card, index ? String(index + 1) : "");
});
