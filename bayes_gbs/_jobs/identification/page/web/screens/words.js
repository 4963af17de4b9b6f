// Numbers and answers in words.

import { limitOf } from "../engine/measuring.js";
import { el } from "./dom.js";

/** @import { Piece, Question, Span } from "../engine/types.js" */

/** It never rounds doubt away. @param {number} probability */
export function percent(probability) {
  if (probability > 0.999) return ">99.9%";
  return probability > 0 && probability < 0.001 ? "<0.1%" : `${(100 * probability).toFixed(1)}%`;
}

/** With its exact value, for whoever reads the page by program. @param {number} probability */
export function chance(probability) {
  return el("data.chance", { value: probability }, percent(probability));
}

/** @param {number} count @param {string} singular */
export function counted(count, singular) {
  return `${count.toLocaleString("en")} ${singular}${count === 1 ? "" : "s"}`;
}

/** @param {Question} question @param {Piece[] | null} pieces */
export function phrase({ options, measure }, pieces) {
  const said = (/** @type {Piece} */ piece) =>
    Array.isArray(piece) ? measured(piece, measure?.unit ?? "") : plainly(options[piece].name);
  return pieces?.map(said).join(" or ") ?? "skipped";
}

/** @param {Span} span @param {string} unit */
function measured(span, unit) {
  const limit = limitOf(span);
  const said = `${limit?.value ?? [...new Set(span)].join(" to ")} ${unit}`.trim();
  if (!limit) return said;
  const wordings = {
    ">": `more than ${said}`,
    "<": `less than ${said}`,
    ">=": `${said} or more`,
    "<=": `${said} or less`,
  };
  return wordings[limit.sign];
}

/** @param {string} text The name of an option, or an entry in words. */
export function plainly(text) {
  return text.replace(/(^|or |rarely )n\/a(?=$| or | ?[()])/g, "$1does not apply");
}

/** A few names, and how many more there are. @param {string[]} names */
export function someOf(names) {
  if (names.length === 1) return names[0]; // A formatter is slow to make, and a list may have thousands of rows.
  const shown = names.length > 4 ? [...names.slice(0, 3), `${names.length - 3} others`] : names;
  return new Intl.ListFormat("en-GB", { type: "disjunction" }).format(shown);
}
