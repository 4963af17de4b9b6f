// Numbers and answers in words.

import { el } from "./dom.js";

/** @import { Piece, Question } from "../engine/types.js" */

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
    Array.isArray(piece) ? `${[...new Set(piece)].join(" to ")} ${measure?.unit}`.trim() : plainly(options[piece].name);
  return pieces?.map(said).join(" or ") ?? "skipped";
}

/** @param {string} name That of an option. */
export function plainly(name) {
  return name === "n/a" ? "does not apply" : name;
}

/** A few names, and how many more there are. @param {string[]} names */
export function someOf(names) {
  const shown = names.length > 4 ? [...names.slice(0, 3), `${names.length - 3} others`] : names;
  return new Intl.ListFormat("en-GB", { type: "disjunction" }).format(shown);
}
