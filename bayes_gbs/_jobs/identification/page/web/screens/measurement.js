// Answering with a number, a range, or a limit.

import { limitOf, spanIn } from "../engine/measuring.js";
import { el, fill, form, input, quote } from "./dom.js";
import { phrase } from "./words.js";

/** @import { App } from "../app.js" */
/** @import { Piece, Span } from "../engine/types.js" */

/** A phone's keypad for decimals has no dash and no sign, so each way has a button. With it, its fields' labels. */
const WAYS = {
  exact: { name: "Exactly", labels: ["Number"] },
  range: { name: "Between", labels: ["From", "To"] },
  ">": { name: "More than", labels: ["More than"] },
  "<": { name: "Less than", labels: ["Less than"] },
};

/** @typedef {keyof typeof WAYS} Way */

/** The way and the fields' texts that would give an earlier answer. @param {Span | undefined} span
 * @returns {[Way, ...(string | number)[]]} */
function entryFor(span) {
  if (!span) return ["exact"];
  const limit = limitOf(span);
  if (!limit) return span[0] === span[1] ? ["exact", span[0]] : ["range", span[0], span[1]];
  return limit.sign === ">" || limit.sign === "<" ? [limit.sign, limit.value] : ["exact", limit.sign + limit.value];
}

/** A field of type "number" would read 2,5 as 25 in some languages, so these take text.
 * @param {App} app @param {number} question @param {Piece[]} earlier */
export function measurement(app, question, earlier) {
  const own = app.key.questions[question];
  const { unit = "", extent = null, signed = false } = own.measure ?? {};
  const perUnit = app.key.model.columns[question].scale?.perUnit ?? 1;
  let [way, ...values] = entryFor(earlier.find((piece) => Array.isArray(piece)));
  // A phone's keypad for decimals has no minus sign.
  const shared = { type: "text", inputmode: signed ? "text" : "decimal", enterkeyhint: "go" };
  const fields = [0, 1].map((side) =>
    input({ ...shared, value: values[side] ?? "", "aria-describedby": "extent problem" }),
  );
  const problem = el("p.problem", { id: "problem", role: "alert" });
  const row = el("div.measure");
  function lay() {
    const labelled = WAYS[way].labels.map((label, side) =>
      el("label.field", label, el("span.unit", fields[side], unit && quote(unit))),
    );
    fill(row, ...labelled, el("button.primary", "Answer"));
    problem.textContent = "";
  }
  const ways = Object.entries(WAYS).map(([value, { name }]) => {
    const choice = input({ type: "radio", name: "way", checked: value === way ? "" : null });
    choice.addEventListener("change", () => {
      way = /** @type {Way} */ (value);
      lay();
    });
    return el("label", choice, name);
  });
  /** @param {string} typed */
  function read(typed) {
    const span = spanIn(typed, unit, perUnit);
    if (way === "exact") return span;
    if (span[0] !== span[1] && limitOf(span)?.sign !== way) throw new RangeError("Type one number here, such as 2.5.");
    return way === "range" || limitOf(span) ? span : spanIn(`${way}${span[0]}`, "", perUnit);
  }
  function submit() {
    const spans = [];
    for (const field of fields.slice(0, WAYS[way].labels.length)) {
      try {
        spans.push(read(field.value));
        field.ariaInvalid = null;
      } catch (error) {
        problem.textContent = /** @type {RangeError} */ (error).message;
        field.ariaInvalid = "true";
        return field.focus();
      }
    }
    app.answer(question, way === "range" ? [[Math.min(...spans.flat()), Math.max(...spans.flat())]] : spans);
  }
  lay();
  return form(
    "form",
    submit,
    el("div.ways", { role: "radiogroup", "aria-label": "How to give it" }, ...ways),
    row,
    problem,
    el("p.note", { id: "extent" }, extent && `In this key: ${phrase(own, [extent])}.`),
  );
}
