// Questions that apply only after certain answers to others, as in `_keys/dependencies.py`.

import { togetherIn } from "./likelihood.js";

/** @import { Column, Gate, Piece } from "./types.js" */

/** Whether the answer `part` implies the answer `whole`. @param {Piece[]} whole @param {Piece[]} part */
function covers(whole, part) {
  return part.every((piece) =>
    Array.isArray(piece)
      ? whole.some((own) => Array.isArray(own) && own[0] <= piece[0] && piece[1] <= own[1])
      : whole.includes(piece),
  );
}

/** Whether an answer says that its own question applies; null if it leaves that open.
 * @param {Column} column @param {Piece[]} pieces */
export function appliesBy(column, pieces) {
  const voids = pieces.filter((piece) => piece === column.inapplicable).length;
  return voids === pieces.length ? false : voids ? null : true;
}

/** What some answers say of whether each dependant applies. */
export class Settled {
  /** @type {{question: number, pieces: Piece[]}[]} */
  #told = [];
  /** The gates of dependants that were seen to apply. @type {Gate[]} */
  #open = [];
  /** Those of each dependant that was answered "n/a". @type {Gate[][]} */
  #shut = [];

  /** @param {Column[]} columns */
  constructor(columns) {
    this.columns = columns;
  }

  /** @param {number} question @param {Piece[]} pieces */
  add(question, pieces) {
    const column = this.columns[question];
    const applies = appliesBy(column, pieces);
    this.#told.push({ question, pieces: togetherIn(column, pieces)?.parts ?? pieces });
    if (applies) this.#open.push(...column.gates);
    if (applies === false && column.gates.length) this.#shut.push(column.gates);
  }

  /** The question whose answer makes this one inapplicable, if any. @param {number} question */
  blocker(question) {
    return this.columns[question].gates.find(({ other, blocking }) =>
      this.#told.some((told) => told.question === other && covers(blocking, told.pieces)),
    )?.other;
  }

  /** Whether "n/a" would be no news. @param {number} question */
  isVoid(question) {
    const { gates } = this.columns[question];
    const shared = (/** @type {Gate} */ { other, blocking }) =>
      gates.some((own) => own.other === other && JSON.stringify(own.blocking) === JSON.stringify(blocking));
    return this.blocker(question) !== undefined || this.#shut.some((shut) => shut.every(shared));
  }

  /** The gates that are known to let the question through. @param {number} question */
  passed(question) {
    return this.columns[question].gates.filter(
      ({ other, blocking }) =>
        this.#told.some((told) => told.question === other && !told.pieces.some((own) => covers(blocking, [own]))) ||
        this.#open.some((own) => own.other === other && covers(own.blocking, blocking)),
    );
  }
}
