// The search in hand, what a person may do to it, and where it is kept.

import { believe } from "./engine/belief.js";
import { fragmentOf, searchIn } from "./engine/saving.js";

/** @import { Key, Piece, Search } from "./engine/types.js" */

export class App {
  /** @type {Search} */
  search = { answers: [], out: [], goesOn: false };
  /** A question that the person picked, and the place of the answer that it is to replace.
   * @type {{question: number, replaces: number | null} | null} */
  chosen = null;
  /** The parts of a link that this key could not take. @type {string[]} */
  dropped = [];
  /** The searches that this visit has left behind, as links end. @type {string[]} */
  past = [];
  /** The remote pictures that have been asked for. @type {Set<number>} */
  fetched = new Set();
  /** Called after each change. */
  onchange = () => {};

  /** A link comes before what this browser last held.
   * @param {Key} key @param {(string | null)[]} embedded The pictures that are in the page. */
  constructor(key, embedded) {
    this.key = key;
    this.embedded = embedded;
    this.shelf = `bayes-gbs ${location.pathname} ${key.about.title}`;
    const isLink = location.href.includes("#");
    const fragment = (isLink ? location.hash.slice(1) : ifAllowed(() => localStorage.getItem(this.shelf))) ?? "";
    ({ search: this.search, dropped: this.dropped } = searchIn(key, fragment));
    this.belief = believe(key.model, this.search);
    if (fragment) ifAllowed(() => history.replaceState(null, "", `#${fragment}`));
  }

  /** The question on show; null at the end. */
  get question() {
    const { next, reason } = this.belief;
    return this.chosen?.question ?? (reason === null || this.search.goesOn ? next : null);
  }

  get link() {
    return `${location.href.split("#")[0]}#${fragmentOf(this.key, this.search)}`;
  }

  /** @param {Partial<Search>} parts */
  change(parts) {
    this.follow(fragmentOf(this.key, { ...this.search, ...parts }));
  }

  /** @param {string} fragment */
  follow(fragment) {
    const now = fragmentOf(this.key, this.search);
    if (fragment !== now) this.past.push(now);
    this.#visit(fragment);
  }

  undo() {
    this.#visit(this.past.pop() ?? "");
  }

  /** After the browser has moved in its history. */
  arrive() {
    const fragment = location.hash.slice(1);
    if (this.past.pop() !== fragment) this.past = [];
    this.#take(fragment);
  }

  /** Each change is a step in the browser's history, so its Back button undoes one. A step with a state is a sheet's,
   * and the change takes its place. @param {string} fragment */
  #visit(fragment) {
    const step = history.state ? "replaceState" : "pushState";
    if (fragment !== location.hash.slice(1)) ifAllowed(() => history[step](null, "", `#${fragment}`));
    this.#take(fragment);
  }

  /** @param {string} fragment */
  #take(fragment) {
    ({ search: this.search, dropped: this.dropped } = searchIn(this.key, fragment));
    this.belief = believe(this.key.model, this.search);
    this.chosen = null;
    ifAllowed(() => localStorage.setItem(this.shelf, fragment));
    this.onchange();
  }

  /** Show a question, or with null the best one again. @param {number | null} question @param {number | null} replaces */
  choose(question, replaces = null) {
    const { repeatable } = this.key.model;
    const earlier = this.search.answers.findIndex((own) => own.question === question && !(repeatable && own.pieces));
    this.chosen = question === null ? null : { question, replaces: replaces ?? (earlier < 0 ? null : earlier) };
    this.onchange();
  }

  /** @param {number} question @param {Piece[] | null} pieces */
  answer(question, pieces) {
    const answers = [...this.search.answers];
    answers[this.chosen?.replaces ?? answers.length] = { question, pieces };
    this.change({ answers });
  }

  /** @param {number} place */
  remove(place) {
    this.change({ answers: this.search.answers.filter((_, own) => own !== place) });
  }

  /** @param {number[]} candidates */
  ruleOut(candidates) {
    this.change({ out: [...new Set([...this.search.out, ...candidates])], goesOn: false });
  }

  /** @param {number[]} candidates */
  bringBack(candidates) {
    this.change({ out: this.search.out.filter((own) => !candidates.includes(own)) });
  }

  restart() {
    this.change({ answers: [], out: [], goesOn: false });
  }
}

/** A browser may deny a page its storage or its history, as in a mail's preview. The key works without them.
 * @template T @param {() => T} attempt */
export function ifAllowed(attempt) {
  try {
    return attempt();
  } catch (error) {
    if (!(error instanceof DOMException)) throw error;
  }
}
