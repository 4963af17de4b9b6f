// The search that this browser keeps for the next visit. One that came from a link never takes its place.

import { ifAllowed } from "./trail.js";

/** @import { Visit } from "./trail.js" */

export class Shelf {
  /** @param {string} title That of the key. */
  constructor(title) {
    this.name = `bayes-gbs ${location.pathname} ${title}`;
  }

  /** @returns {Visit} */
  get kept() {
    const read = (/** @type {string} */ name) => ifAllowed(() => localStorage.getItem(name)) ?? "";
    return { fragment: read(this.name), line: Number(read(`${this.name} line`)) };
  }

  /** A link starts a line of its own, unless it is to the very search that is kept. @param {string} fragment */
  visitTo(fragment) {
    const { kept } = this;
    return fragment === kept.fragment ? kept : { fragment, line: Date.now() };
  }

  /** @param {Visit} visit */
  holdsAnother(visit) {
    const { fragment, line } = this.kept;
    return fragment !== "" && line !== visit.line;
  }

  /** @param {Visit} visit */
  keep(visit) {
    if (this.holdsAnother(visit)) return;
    ifAllowed(() => {
      localStorage.setItem(this.name, visit.fragment);
      localStorage.setItem(`${this.name} line`, `${visit.line}`);
    });
  }
}
