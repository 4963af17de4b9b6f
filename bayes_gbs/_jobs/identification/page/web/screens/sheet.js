// What opens over the search, and the lists in it that can be searched.

import { button, el, fill, found, input } from "./dom.js";
import { counted } from "./words.js";

/** @import { Child } from "./dom.js" */

/** A list shows this many at first. */
const FIRST_FEW = 60;

/** Closing it leads back to whatever opened it. @param {string} title @param {...Child} content */
export function openSheet(title, ...content) {
  const sheet = /** @type {HTMLDialogElement} */ (el("dialog", { "aria-label": title }));
  const heading = el("h2", { dir: "auto", tabindex: -1, autofocus: "" }, title);
  const close = button("button.plain", () => sheet.close(), "Close");
  const imprint = el("div.imprint.note", el("p", document.title), ...found("footer").cloneNode(true).childNodes);
  sheet.append(el("div.sheet-head", heading, close), el("div.sheet-body", ...content), imprint);
  sheet.addEventListener("close", () => sheet.remove());
  closeOnBackdrop(sheet);
  document.body.append(sheet);
  sheet.showModal();
  dispatchEvent(new Event("sheetopen"));
}

/** A browser's own way of doing so would take the second half of a double click. @param {HTMLDialogElement} sheet */
function closeOnBackdrop(sheet) {
  let isOutside = false;
  sheet.addEventListener("pointerdown", ({ clientX }) => {
    isOutside = clientX < sheet.getBoundingClientRect().left;
  });
  sheet.addEventListener("click", ({ target }) => isOutside && target === sheet && sheet.close());
}

export function countSheets() {
  return document.querySelectorAll("dialog[open]").length;
}

/** From the top down, so that the focus returns to what opened them. @param {number} kept How many stay open. */
export function closeSheets(kept = 0) {
  for (const sheet of [...document.querySelectorAll("dialog")].slice(kept).reverse()) {
    sheet.close();
    sheet.remove();
  }
}

/** A fold for each reason why some questions do not apply.
 * @template T @param {T[]} items @param {(item: T) => string | null} reasonOf @param {(items: T[]) => Child} draw */
export function inapplicableFolds(items, reasonOf, draw) {
  const reasons = items.map(reasonOf);
  return [...new Set(reasons)].filter(Boolean).map((reason) => {
    const own = items.filter((_, place) => reasons[place] === reason);
    const summary = `${counted(own.length, "question")} ${own.length > 1 ? "do" : "does"} not apply, since ${reason}`;
    return el("details.inapplicable", el("summary", summary), draw(own));
  });
}

/** Without letter case or accents. @param {string} text */
function folded(text) {
  return text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
}

/**
 * A field, and under it the items whose text has every word typed there.
 * @template T
 * @param {string} label @param {HTMLElement} list @param {T[]} items
 * @param {(item: T) => string} textOf @param {(item: T) => HTMLElement} draw
 * @param {(item: T) => string | null} reasonOf Why an item does not apply, if it is to be folded away.
 */
export function searchable(label, list, items, textOf, draw, reasonOf = () => null) {
  const field = input({ type: "search" });
  const count = el("p.note", { role: "status" });
  const folds = el("div.folds");
  const texts = items.map((item) => folded(textOf(item)));
  const more = button("button.plain", () => {
    show(Infinity);
    list.children[FIRST_FEW].querySelector("button")?.focus();
  });
  /** @param {number} most */
  function show(most) {
    const words = folded(field.value).split(/\s+/);
    const matches = items.filter((_, place) => words.every((word) => texts[place].includes(word)));
    const listed = matches.filter((item) => !reasonOf(item));
    fill(list, ...listed.slice(0, most).map(draw));
    fill(folds, ...inapplicableFolds(matches, reasonOf, (own) => el("ol.rows", ...own.map(draw))));
    count.textContent = field.value && `${matches.length || "None"} of ${items.length} found.`;
    more.textContent = `Show all ${listed.length}`;
    more.hidden = listed.length <= most;
  }
  field.addEventListener("input", () => show(FIRST_FEW));
  show(FIRST_FEW);
  return el("div.searchable", el("label.field", label, field), count, list, more, folds);
}
