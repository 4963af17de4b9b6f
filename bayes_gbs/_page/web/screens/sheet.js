// What opens over the search, and the lists in it that can be searched.

import { ifAllowed } from "../app.js";
import { button, el, fill, found, input } from "./dom.js";

/** @import { Child } from "./dom.js" */

/** A list shows this many at first. */
const FIRST_FEW = 60;

/** The address at which sheets have a step of their own in the browser's history. @type {string | null} */
let sheetsAt = null;

function addStep() {
  if (!history.state) ifAllowed(() => history.pushState("sheet", ""));
  sheetsAt = location.href;
}

/** On a phone a sheet fills the screen, so Back closes it and keeps the answers. Whether that is what has happened. */
export function backFromSheet() {
  const isBack = sheetsAt === location.href && !history.state;
  sheetsAt = null;
  if (!isBack) return false;
  const sheets = [...document.querySelectorAll("dialog")];
  if (!sheets.length) history.back(); // It was closed by its button, and left its step behind.
  sheets.pop()?.close();
  if (sheets.length) addStep();
  return true;
}

/** Closing it leads back to whatever opened it. @param {string} title @param {...Child} content */
export function openSheet(title, ...content) {
  const sheet = /** @type {HTMLDialogElement} */ (el("dialog", { "aria-label": title, closedby: "any" }));
  const heading = el("h2", { dir: "auto", tabindex: -1, autofocus: "" }, title);
  const close = button("button.plain", () => sheet.close(), "Close");
  const imprint = el("div.imprint.note", el("p", document.title), ...found("footer").cloneNode(true).childNodes);
  sheet.append(el("div.sheet-head", heading, close), el("div.sheet-body", ...content), imprint);
  sheet.addEventListener("close", () => sheet.remove());
  document.body.append(sheet);
  sheet.showModal();
  addStep();
}

export function closeSheets() {
  sheetsAt = null;
  for (const sheet of document.querySelectorAll("dialog")) sheet.remove();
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
 */
export function searchable(label, list, items, textOf, draw) {
  const field = input({ type: "search" });
  const count = el("p.note", { role: "status" });
  const texts = items.map((item) => folded(textOf(item)));
  const more = button("button.plain", () => {
    show(Infinity);
    list.children[FIRST_FEW].querySelector("button")?.focus();
  });
  /** @param {number} most */
  function show(most) {
    const words = folded(field.value).split(/\s+/);
    const matches = items.filter((_, place) => words.every((word) => texts[place].includes(word)));
    fill(list, ...matches.slice(0, most).map(draw));
    count.textContent = field.value && `${matches.length || "None"} of ${items.length} found.`;
    more.textContent = `Show all ${matches.length}`;
    more.hidden = matches.length <= most;
  }
  field.addEventListener("input", () => show(FIRST_FEW));
  show(FIRST_FEW);
  return el("div.searchable", el("label.field", label, field), count, list, more);
}
