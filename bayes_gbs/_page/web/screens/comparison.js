// Two candidates side by side.

import { contrasted, expectedOf } from "../engine/verdicts.js";
import { button, el, quote } from "./dom.js";
import { gallery, withOffer } from "./gallery.js";
import { rankedCandidates, rankedRow } from "./ranking.js";
import { openSheet, searchable } from "./sheet.js";
import { chance, phrase, plainly } from "./words.js";

/** @import { App } from "../app.js" */
/** @import { Ranked } from "./ranking.js" */

const CONTRASTS = {
  apart: "What tells them apart",
  overlapping: "Where they differ but overlap",
  alike: "Where they are alike",
  unknown: "Recorded for only one",
};

/** @param {App} app @param {number} candidate */
export function chooseRival(app, candidate) {
  const rivals = rankedCandidates(app).filter((own) => own.members()[0] !== candidate);
  const draw = (/** @type {Ranked} */ own) => rankedRow(app, own, ([rival]) => openComparison(app, [candidate, rival]));
  const list = searchable("Find a candidate", el("ol.rows"), rivals, (own) => own.name, draw);
  openSheet(`Compare ${app.key.candidates[candidate].name} with`, list);
}

/** @param {App} app @param {number[]} pair */
function openComparison(app, pair) {
  const { key, belief } = app;
  const heads = pair.map((own) => {
    const { name, help } = key.candidates[own];
    return el(
      "div",
      el("h3", quote(name)),
      chance(belief.candidates[own]),
      gallery(app, help.pictures.slice(0, 1), name),
    );
  });
  const recorded = [...key.questions.keys()].filter((question) => pair.some((own) => expectedOf(key, question, own)));
  const contrasts = recorded.map((question) => contrasted(key, question, pair));
  const sections = Object.entries(CONTRASTS).map(([contrast, title], order) => {
    const questions = recorded.filter((_, place) => contrasts[place] === contrast);
    if (!questions.length) return order === 0 && el("p", "No single question is sure to tell them apart.");
    const summary = el("summary", `${title} (${questions.length})`);
    return el("details", { open: order < 2 ? "" : null }, summary, contrastTable(app, pair, questions));
  });
  openSheet("Comparison", withOffer(app, el("div.pair", ...heads)), ...sections);
}

/** @param {App} app @param {number[]} pair @param {number[]} questions */
function contrastTable(app, pair, questions) {
  const { key, search } = app;
  const names = pair.map((own) => el("th", { scope: "col", dir: "auto" }, key.candidates[own].name));
  const bodies = questions.map((question) => {
    const own = key.questions[question];
    const pieces = search.answers.find((answer) => answer.question === question)?.pieces;
    const ask = button("button.link", () => app.choose(question), { "aria-label": `Answer: ${own.wording}` }, "Answer");
    const said = pieces ? el("span.note", "You said: ", quote(phrase(own, pieces))) : ask;
    const cells = pair.map((one) =>
      el("td", { dir: "auto" }, plainly(expectedOf(key, question, one)) || "not recorded"),
    );
    const head = el("th", { scope: "rowgroup", colspan: 2 }, el("div", quote(own.wording), said));
    return el("tbody", el("tr", head), el("tr", ...cells));
  });
  return el("table.contrast", el("thead", el("tr", ...names)), ...bodies);
}
