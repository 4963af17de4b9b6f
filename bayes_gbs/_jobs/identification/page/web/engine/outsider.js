// What the answers say of a specimen that is in no row of a key. It follows `_math/outsiders.py`.

import { addRow } from "./information.js";
import { entryOf, tableOf } from "./likelihood.js";
import { sum } from "./sums.js";

/** @import { Column, Copies, Model } from "./types.js" */

/** It copies a row, but redraws each character at some rate. Arrays by row end with the row that is drawn afresh. */
export class Outsider {
  /** For each character that may be asked again, the likelihood of its answers under each donor.
   * @type {Map<number, Float64Array>} */
  #donors = new Map();
  /** The `#sources` of a character that has no answer. @type {Float64Array | null} */
  #usual = null;

  /** @param {Model} model @param {Copies} copies */
  constructor({ hypotheses }, { rates, weights, loose }) {
    this.n = hypotheses;
    this.loose = loose;
    // To redraw everything is to copy any row at the rate 1.
    this.rates = [...rates, 1];
    /** By rate and row, the posterior of each copy. */
    this.copies = [...weights].map((weight) => new Float64Array(hypotheses).fill(weight / hypotheses));
  }

  /** Take in an answer, and return its chance. @param {Column} column @param {Float64Array} chances The relatives'. */
  tell({ character }, chances) {
    const before = this.#donorsOf(character);
    const lenders = this.#fresh(chances) - this.loose * chances[this.n];
    const looseChance = Math.max((chances[this.n] - lenders) / this.loose, 0);
    const after = before.map((own, donor) => own * (donor < this.n ? chances[donor] : looseChance));
    const [freshBefore, freshAfter] = [this.#fresh(before), character === null ? chances[this.n] : this.#fresh(after)];
    this.copies = this.copies.map((copies, place) => {
      const rate = this.rates[place];
      return copies.map(
        (weight, row) =>
          (weight * ((1 - rate) * after[row] + rate * freshAfter)) / ((1 - rate) * before[row] + rate * freshBefore),
      );
    });
    const chance = sum(Float64Array.from(this.copies, sum));
    if (!(chance > 0)) return 0;
    this.copies = this.copies.map((copies) => copies.map((weight) => weight / chance));
    this.#usual = null;
    const scaled = after.map((own) => own / freshAfter);
    if (character !== null) this.#donors.set(character, scaled);
    return chance;
  }

  /** The chance of each outcome of a question. @param {Column} column */
  answers(column) {
    const { character, width } = column;
    this.#usual ??= this.#sources(null);
    const sources = character !== null && this.#donors.has(character) ? this.#sources(character) : this.#usual;
    const { chances, relatives = chances } = tableOf(column);
    const byEntry = new Float64Array(chances.length / width);
    for (let row = 0; row <= this.n; row++) byEntry[entryOf(column, row)] += sources[row];
    const answers = new Float64Array(width);
    for (let entry = 0; entry < byEntry.length; entry++) addRow(answers, relatives, entry, byEntry[entry]);
    return answers;
  }

  /** By row, the weights of the rows' chances in that of its next answer about a character.
   * @param {number | null} character */
  #sources(character) {
    const donors = this.#donorsOf(character);
    const fresh = this.#fresh(donors);
    const sources = new Float64Array(this.n + 1);
    let redrawn = 0;
    this.rates.forEach((rate, place) => {
      for (let row = 0; row < this.n; row++) {
        const weight = this.copies[place][row] / ((1 - rate) * donors[row] + rate * fresh);
        sources[row] += weight * (1 - rate) * donors[row];
        redrawn += weight * rate;
      }
    });
    // The loose donor's chances are those of the fresh row, less the part that comes from the other donors.
    sources[this.n] = redrawn * donors[this.n];
    for (let row = 0; row < this.n; row++) {
      sources[row] += (redrawn * (donors[row] - donors[this.n]) * (1 - this.loose)) / this.n;
    }
    return sources;
  }

  /** @param {number | null} character */
  #donorsOf(character) {
    return (character !== null && this.#donors.get(character)) || new Float64Array(this.n + 1).fill(1);
  }

  /** The mean of a likelihood over the donors of a redrawn character. @param {Float64Array} donors */
  #fresh(donors) {
    return ((1 - this.loose) * sum(donors.subarray(0, this.n))) / this.n + this.loose * donors[this.n];
  }
}
