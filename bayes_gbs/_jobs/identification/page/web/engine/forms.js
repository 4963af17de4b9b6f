// What the answers say of the form of a taxon whose controlling characters vary, as in `keys/forms.py`.

import { covers } from "./conditions.js";
import { entryOf, responseTo, tableOf, togetherIn } from "./likelihood.js";
import { sumBy } from "./sums.js";

/** @import { Column, Family, Link, Piece } from "./types.js" */

const ROUNDING = 1e-12;

export class Forms {
  /** @param {Family[]} families */
  constructor(families) {
    this.families = families;
    /** For each family, the probability of each form given its row. */
    this.weights = families.map(({ share }) => Float64Array.from(share));
  }

  /** Take in an answer, and correct its chance in each row that has several forms.
   * @param {Column} column @param {Piece[]} pieces @param {Float64Array} byRow Its chances in the rows' entries. */
  tell(column, pieces, byRow) {
    const { link } = column;
    if (!link || togetherIn(column, pieces)) return;
    const { row } = this.families[link.family];
    const classes = pieces.map((piece) => classOf(link, piece));
    const byForm = Float64Array.from(row, (at) => byRow[at]);
    for (const place of new Set(classes)) {
      const inClass = pieces.filter((_, at) => classes[at] === place);
      const { chances } = responseTo(column, inClass);
      for (let form = 0; form < row.length; form++) {
        byForm[form] += chances[entryOf(column, row[form])] * (factorOf(link, form, place) - 1);
      }
    }
    const joint = this.weights[link.family].map((weight, form) => weight * Math.max(byForm[form], 0));
    const totals = sumBy(joint, row, byRow.length);
    for (const at of row) byRow[at] = totals[at];
    this.weights[link.family] = joint.map((mass, form) => mass / (totals[row[form]] || 1));
  }

  /** The chance of each outcome in the rows that do not answer as their entries do. @param {Column} column */
  answers(column) {
    /** @type {Map<number, Float64Array>} */
    const byRow = new Map();
    const { link, width } = column;
    if (!link) return byRow;
    const { row } = this.families[link.family];
    const weights = this.weights[link.family];
    const excess = new Float64Array(link.signatures.length);
    for (let form = 0; form < row.length; form++) {
      for (let place = 0; place < excess.length; place++) {
        excess[place] += weights[form] * (factorOf(link, form, place) - 1);
      }
      if (row[form + 1] === row[form]) continue;
      if (excess.some((part) => Math.abs(part) > ROUNDING)) {
        const start = entryOf(column, row[form]) * width;
        const chances = Float64Array.from(tableOf(column).chances.subarray(start, start + width));
        byRow.set(
          row[form],
          chances.map((chance, outcome) => chance * (1 + (excess[link.classOf[outcome]] ?? 0))),
        );
      }
      excess.fill(0);
    }
    return byRow;
  }
}

/** -1 if the piece is in no class. @param {Link} link @param {Piece} piece */
function classOf({ conditions, signatures }, piece) {
  return signatures.indexOf(conditions.map((condition) => Number(covers(condition, [piece]))).join(""));
}

/** @param {Link} link @param {number} form @param {number} place That of a class. */
function factorOf({ factors, signatures }, form, place) {
  return place < 0 ? 1 : factors[form * signatures.length + place];
}
