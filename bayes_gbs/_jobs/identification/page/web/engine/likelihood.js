// What an answer says of each row.

import { tabulated } from "./curves.js";

/** @import { Column, Model, Numbers, Piece, Scale, Table } from "./types.js" */

/** @param {Column} column */
export function tableOf(column) {
  column.table ??= column.curves && tabulated(column.curves, column.scale?.edges ?? [], column.width);
  if (!column.table) throw new Error("a question has no likelihood");
  return column.table;
}

/** @param {Column} column @param {number} row */
export function entryOf(column, row) {
  return column.codes ? column.codes[row] : row;
}

/** The first piece that is several options at once, if any. @param {Column} column @param {Piece[]} pieces */
export function togetherIn({ together }, pieces) {
  return pieces.map((piece) => (Array.isArray(piece) ? undefined : together?.[piece])).find(Boolean);
}

/**
 * By entry, the chance of an answer and whether it is no conflict. It is `novel` if it is unlike all past cases.
 * @param {Column} column @param {Piece[]} pieces @returns {Table & {novel: boolean}}
 */
export function responseTo(column, pieces) {
  // Every change of the search goes through all its answers again.
  const said = JSON.stringify(pieces);
  if (column.latest?.said !== said) column.latest = { said, response: workedOut(column, pieces) };
  return column.latest.response;
}

/** @param {Column} column @param {Piece[]} pieces */
function workedOut(column, pieces) {
  const { curves, scale } = column;
  const together = togetherIn(column, pieces);
  if (together) return { chances: together.chances, fits: together.fits, novel: false };
  if (curves && scale) {
    const tables = pieces.map((piece) => tabulated(curves, Array.isArray(piece) ? inSteps(scale, piece) : [], 1));
    const summed = (/** @type {"chances" | "relatives" | "fits"} */ part) =>
      Float64Array.from(tables[0].fits, (_, entry) => tables.reduce((total, own) => total + own[part][entry], 0));
    return { chances: summed("chances"), relatives: summed("relatives"), fits: summed("fits"), novel: false };
  }
  const named = pieces.flatMap((piece) => (Array.isArray(piece) ? touched(column, piece) : column.outcomeOf[piece]));
  const { chances, fits } = tableOf(column);
  const summed = (/** @type {Numbers} */ table) => {
    const sums = new Float64Array(table.length / column.width);
    for (const outcome of named) {
      for (let entry = 0; entry < sums.length; entry++) sums[entry] += table[entry * column.width + outcome];
    }
    return sums;
  };
  return { chances: summed(chances), fits: summed(fits), novel: !named.length };
}

/** Whether each outcome would be no surprise from a candidate.
 * @param {Model} model @param {number} question @param {number} candidate */
export function allowedBy(model, question, candidate) {
  const column = model.columns[question];
  const { allowed, fits } = tableOf(column);
  const start = entryOf(column, candidate) * column.width;
  return [...(allowed ?? fits).subarray(start, start + column.width)].map(Boolean);
}

/** A number stands for the step around it. @param {Scale} scale @param {[number, number]} span */
function inSteps({ perUnit, onStep, remote }, span) {
  const [low, high] = span.map((end) => end * perUnit);
  const ends = low > remote ? [remote, remote] : high < -remote ? [-remote, -remote] : [low, high];
  return ends.map((end, side) => (Math.abs(end - Math.round(end)) < onStep ? Math.round(end) : end) + side - 0.5);
}

/** The outcomes of past cases that a measurement may be. @param {Column} column @param {[number, number]} span */
function touched({ scale }, span) {
  if (!scale || span[1] < scale.vicinity[0] || span[0] > scale.vicinity[1]) return [];
  // As in NumPy, a half rounds to the even side.
  const [low, high] = span
    .map((end) => end * scale.perUnit)
    .map((end) => (Math.abs(end % 1) === 0.5 ? 2 * Math.round(end / 2) : Math.round(end)));
  const { edges } = scale;
  return [...edges.keys()].slice(0, -1).filter((outcome) => low < edges[outcome + 1] && edges[outcome] < high);
}
