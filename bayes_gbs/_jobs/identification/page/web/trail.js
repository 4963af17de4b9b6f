// The one history of a search, which is the browser's own: Undo and Back both walk it, and it survives a reload.

/**
 * @typedef {object} Visit A search as it stood.
 * @property {string} fragment The search, as a link ends.
 * @property {number} line Shared by all that came of one start: the person's own search, or a link.
 */

/**
 * @typedef {object} Step The state of one entry in the browser's history.
 * @property {Visit} visit
 * @property {number} index Its place among this page's entries.
 * @property {number} layers How many entries lie between it and the first of its visit. Each stands for something
 *   that was opened over the search, such as a sheet, so that Back closes that and keeps the answers.
 * @property {{visit: Visit, index: number}[]} past The earlier visits, each with its first entry.
 * @property {number} oldest The first entry that the browser still has. It keeps only 50 or so.
 */

const MOST_UNDONE = 100;

export class Trail {
  /** @type {Step} */
  #step;
  /** Whether it is known that no entry follows. One that replaced another would leave those after it standing. */
  #isLast = false;

  /** @param {Step | Visit} start A step to go on from, or a first visit. */
  constructor(start) {
    this.#step = "visit" in start ? start : { visit: start, index: 0, layers: 0, past: [], oldest: 0 };
    this.#write("replaceState", this.#step);
  }

  /** The step at which the browser stands, if this page has been there. @returns {Step | null} */
  static current() {
    return history.state?.visit ? history.state : null;
  }

  get visit() {
    return this.#step.visit;
  }

  get canUndo() {
    return this.#step.past.length > 0;
  }

  /** It takes the place of a layer's entry, since the layer has closed. @param {Visit} visit */
  advance(visit) {
    const step = this.#after(visit);
    if (this.#step.layers && this.#isLast) this.#write("replaceState", step);
    else this.#push(step);
  }

  /** For an entry that the browser itself has added, as when a link is put in its address bar. @param {Visit} visit */
  adopt(visit) {
    const isSame = visit.fragment === this.visit.fragment;
    this.#write("replaceState", isSame ? this.#step : { ...this.#after(visit), index: this.#step.index + 1 });
  }

  /** Give an entry to each layer that is open. One that closed by its button has left its own. @param {number} open */
  cover(open) {
    while (this.#step.layers < open) this.#push({ ...this.#step, layers: this.#step.layers + 1 });
  }

  /** Whether it is done already, in place, for want of an entry to go back to. Otherwise "popstate" follows. */
  undo() {
    const { index, past, oldest } = this.#step;
    const last = past[past.length - 1];
    if (last.index >= oldest && last.index < index) {
      history.go(last.index - index);
      return false;
    }
    this.#write("replaceState", { ...this.#step, visit: last.visit, layers: 0, past: past.slice(0, -1) });
    return true;
  }

  /**
   * After the browser has moved to a step. An entry at which nothing would change is passed over.
   * @param {Step} step @param {number} open The layers that are open.
   * @returns {number | null} How many of them stay open; null if the step is of another visit.
   */
  arrive(step, open) {
    const left = this.#step;
    this.#isLast = false;
    this.#write("replaceState", { ...step, oldest: Math.max(step.oldest, left.oldest) });
    if (step.index - step.layers !== left.index - left.layers) return null;
    if (step.index > left.index) history.forward();
    else if (open) return Math.min(open - 1, step.layers);
    else history.go(-1 - step.layers);
    return open;
  }

  /** @param {Visit} visit @returns {Step} */
  #after(visit) {
    const { index, layers, past } = this.#step;
    const last = { visit: this.visit, index: index - layers };
    return { ...this.#step, visit, layers: 0, past: [...past, last].slice(-MOST_UNDONE) };
  }

  /** @param {Step} step */
  #push(step) {
    const index = step.index + 1;
    this.#isLast = true;
    this.#write("pushState", { ...step, index });
    if (Trail.current()?.index !== index) this.#step = { ...step, oldest: index };
    else if (index - step.oldest >= history.length) {
      this.#write("replaceState", { ...step, index, oldest: index + 1 - history.length });
    }
  }

  /** A page without answers keeps its plain address. @param {"pushState" | "replaceState"} how @param {Step} step */
  #write(how, step) {
    const { fragment } = step.visit;
    this.#step = step;
    ifAllowed(() => history[how](step, "", fragment || location.hash ? `#${fragment}` : null));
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
