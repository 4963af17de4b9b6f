// Questions that apply only after certain answers to others, as in `keys/dependencies.py`.

import { togetherIn } from "./likelihood.js";

/** @import { Column, Piece } from "./types.js" */

/** Whether the answer `part` implies the answer `whole`. @param {Piece[]} whole @param {Piece[]} part */
export function covers(whole, part) {
  return part.every((piece) =>
    Array.isArray(piece)
      ? whole.some((own) => Array.isArray(own) && own[0] <= piece[0] && piece[1] <= own[1])
      : whole.includes(piece),
  );
}

/** What some answers say of whether each dependant applies. */
export class Settled {
  /** @type {{question: number, pieces: Piece[]}[]} */
  #told = [];

  /** @param {Column[]} columns */
  constructor(columns) {
    this.columns = columns;
  }

  /** @param {number} question @param {Piece[]} pieces */
  add(question, pieces) {
    this.#told.push({ question, pieces: togetherIn(this.columns[question], pieces)?.parts ?? pieces });
  }

  /** The question whose answer makes this one inapplicable, if any. @param {number} question */
  blocker(question) {
    return this.columns[question].gates.find(({ other, blocking }) =>
      this.#told.some((told) => told.question === other && covers(blocking, told.pieces)),
    )?.other;
  }
}
