// The search in hand, and what a person may do to it.

import { believe } from "./engine/belief.js";
import { fragmentOf, searchIn } from "./engine/saving.js";
import { Shelf } from "./shelf.js";
import { Trail } from "./trail.js";

/** @import { Key, Piece, Search } from "./engine/types.js" */
/** @import { Visit } from "./trail.js" */

export class App {
  /** @type {Search} */
  search = { answers: [], out: [], goesOn: false };
  /** A question that the person picked, and the place of the answer that it is to replace.
   * @type {{question: number, replaces: number | null} | null} */
  chosen = null;
  /** The place of the answer that has just been given. @type {number | null} */
  newest = null;
  /** The parts of a link that this key could not take. @type {string[]} */
  dropped = [];
  /** The remote pictures that have been asked for. @type {Set<number>} */
  fetched = new Set();
  /** Called after each change. */
  onchange = () => {};

  /** It opens where the browser's history stands, or at a link, or else at the search that is kept.
   * @param {Key} key @param {(string | null)[]} embedded The pictures that are in the page. */
  constructor(key, embedded) {
    this.key = key;
    this.embedded = embedded;
    this.shelf = new Shelf(key.about.title);
    const { kept } = this.shelf;
    const step = Trail.current();
    if (location.href.includes("#")) this.trail = new Trail(step ?? this.shelf.visitTo(location.hash.slice(1)));
    else this.trail = new Trail(step && !kept.fragment ? step : kept);
    ({ search: this.search, dropped: this.dropped } = searchIn(key, this.trail.visit.fragment));
    this.belief = believe(key.model, this.search);
  }

  /** The question on show; null at the end. */
  get question() {
    const { next, reason } = this.belief;
    return this.chosen?.question ?? (reason === null || this.search.goesOn ? next : null);
  }

  get link() {
    return `${location.href.split("#")[0]}#${fragmentOf(this.key, this.search)}`;
  }

  /** Whether this search came from a link, while the person has another of their own. */
  get isShared() {
    return this.shelf.holdsAnother(this.trail.visit);
  }

  /** @param {Partial<Search>} parts @param {number | null} newest */
  change(parts, newest = null) {
    this.#visit({ ...this.trail.visit, fragment: fragmentOf(this.key, { ...this.search, ...parts }) }, newest);
  }

  /** @param {string} fragment The end of a link. */
  follow(fragment) {
    this.#visit(this.#linked(fragment));
  }

  returnToOwn() {
    this.#visit(this.shelf.kept);
  }

  undo() {
    if (this.trail.undo()) this.#take();
  }

  /** After the browser has moved in its history. Back closes the top sheet, or else leaves a chosen question.
   * @param {number} sheets How many are open. @returns How many of them stay open. */
  arrive(sheets) {
    const step = Trail.current();
    if (!step) this.trail.adopt(this.#linked(location.hash.slice(1)));
    const layers = step && this.trail.arrive(step, sheets + Number(this.chosen !== null));
    if (layers === null) this.#take();
    else if (this.chosen && !layers) this.choose(null);
    return layers ? layers - Number(this.chosen !== null) : 0;
  }

  /** Called when a layer has opened over the search. @param {number} sheets How many are open. */
  cover(sheets) {
    this.trail.cover(sheets + Number(this.chosen !== null));
  }

  /** While nothing is kept, a link that is opened in the page carries on the search in hand. @param {string} fragment */
  #linked(fragment) {
    return this.shelf.kept.fragment ? this.shelf.visitTo(fragment) : { ...this.trail.visit, fragment };
  }

  /** @param {Visit} visit @param {number | null} newest */
  #visit(visit, newest = null) {
    const { fragment, line } = this.trail.visit;
    if (visit.fragment !== fragment || visit.line !== line) this.trail.advance(visit);
    this.#take(newest);
  }

  /** @param {number | null} newest */
  #take(newest = null) {
    const { visit } = this.trail;
    ({ search: this.search, dropped: this.dropped } = searchIn(this.key, visit.fragment));
    this.belief = believe(this.key.model, this.search);
    this.chosen = null;
    this.newest = newest;
    this.shelf.keep(visit);
    this.onchange();
  }

  /** Show a question, or with null the best one again. @param {number | null} question @param {number | null} replaces */
  choose(question, replaces = null) {
    const { repeatable } = this.key.model;
    const earlier = this.search.answers.findIndex((own) => own.question === question && !(repeatable && own.pieces));
    this.chosen = question === null ? null : { question, replaces: replaces ?? (earlier < 0 ? null : earlier) };
    this.cover(0);
    this.onchange();
  }

  /** @param {number} question @param {Piece[] | null} pieces */
  answer(question, pieces) {
    const answers = [...this.search.answers];
    const place = this.chosen?.replaces ?? answers.length;
    answers[place] = { question, pieces };
    this.change({ answers }, place);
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
