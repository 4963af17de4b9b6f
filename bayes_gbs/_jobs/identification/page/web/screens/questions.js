// All the questions, the most useful first.

import { settledBy } from "../engine/belief.js";
import { bar, button, el, quote } from "./dom.js";
import { whyInapplicable } from "./remarks.js";
import { openSheet, searchable } from "./sheet.js";
import { phrase } from "./words.js";

/** @import { App } from "../app.js" */

/** @param {App} app */
export function openQuestions(app) {
  const { key, search, belief } = app;
  const settled = settledBy(key.model, search);
  const answers = new Map(search.answers.map((own) => [own.question, own]));
  const isDone = (/** @type {number} */ own) => Number(answers.has(own));
  const ranked = [...key.questions.keys()].sort((a, b) => belief.worth[b] - belief.worth[a] || isDone(a) - isDone(b));
  const most = belief.worth[ranked[0]];
  const textOf = (/** @type {number} */ question) => {
    const { name, wording, options } = key.questions[question];
    return [name, wording, ...options.map((own) => own.name)].join();
  };
  const reasonOf = (/** @type {number} */ question) => whyInapplicable(key, search, settled, question);
  const draw = (/** @type {number} */ question) => {
    const own = key.questions[question];
    const answer = answers.get(question);
    const state = answer ? phrase(own, answer.pieces) : "";
    const row = button(
      "button.row",
      () => app.choose(question),
      el("span.name", { dir: "auto" }, own.wording),
      (state || question === belief.next) && el("span.note", quote(state || "best")),
      belief.worth[question] > 0 && bar(belief.worth[question] / most),
    );
    return el("li", row);
  };
  openSheet(
    "Questions",
    el("p.note", "The most useful come first. The longer the bar, the more its answer is expected to tell."),
    searchable("Find a question or an answer", el("ol.rows"), ranked, textOf, draw, reasonOf),
  );
}
