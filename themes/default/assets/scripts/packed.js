// In a very large build, a page holds its long tables deflated. They are the site's own markup.
"use strict";

/**
 * @param {HTMLElement} holder
 * @returns {Promise<void>}
 */
async function unpackMarkup(holder) {
  const bytes = Uint8Array.from(atob(holder.dataset.packed ?? ""), (character) => character.charCodeAt(0));
  holder.textContent = "Loading…";
  try {
    holder.outerHTML = await new Response(new Response(bytes).body?.pipeThrough(new DecompressionStream("deflate"))).text();
  } catch (error) {
    holder.textContent = String(error);
  }
}

const packedParts = /** @type {HTMLElement[]} */ ([...document.querySelectorAll("[data-packed]")]);
if (packedParts.length > 0) {
  Promise.all(packedParts.map(unpackMarkup)).then(() => returnToPlace() || document.querySelector(":target")?.scrollIntoView());
}
