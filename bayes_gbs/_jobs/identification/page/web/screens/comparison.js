// Two candidates side by side.

import { settledBy } from "../engine/belief.js";
import { contrasted, expectedOf } from "../engine/verdicts.js";
import { button, el, quote } from "./dom.js";
import { gallery, withOffer } from "./gallery.js";
import { rankedCandidates, rankedList, rankedSingly } from "./ranking.js";
import { expectation, whyInapplicable } from "./remarks.js";
import { inapplicableFolds, openSheet } from "./sheet.js";
import { chance, phrase } from "./words.js";

/** @import { App } from "../app.js" */
/** @import { Key } from "../engine/types.js" */
/** @import { Child } from "./dom.js" */
/** @import { Ranked } from "./ranking.js" */

const CONTRASTS = {
  apart: "What tells them apart",
  overlapping: "Where they differ but overlap",
  alike: "Where they are alike",
  unknown: "Recorded for only one",
};

/** @param {App} app @param {number} candidate */
export function chooseRival(app, candidate) {
  const offer = (/** @type {Ranked[]} */ rivals) => {
    const list = rankedList(app, "Find a candidate", rivals, ({ members }) =>
      members.length > 1 ? offer(rankedSingly(app, members)) : openComparison(app, [candidate, members[0]]),
    );
    openSheet(`Compare ${app.key.candidates[candidate].name} with`, list);
  };
  const others = [...app.key.candidates.keys()].filter((own) => own !== candidate);
  offer(rankedCandidates(app, others));
}

/** @param {App} app @param {number[]} pair */
function openComparison(app, pair) {
  const { key, search, belief } = app;
  const heads = pair.map((own) => {
    const { name, help } = key.candidates[own];
    return el(
      "div",
      el("h3", quote(name)),
      chance(belief.candidates[own]),
      gallery(app, help.pictures.slice(0, 1), name),
    );
  });
  const settled = settledBy(key.model, search);
  const reasonOf = (/** @type {number} */ question) => whyInapplicable(key, search, settled, question);
  const tableOf = (/** @type {number[]} */ questions) =>
    contrastTable(
      key,
      pair,
      questions.map((own) => questionRows(app, pair, own, !reasonOf(own))),
    );
  const recorded = [...key.questions.keys()].filter((question) =>
    pair.some((own) => expectedOf(key, question, own) || key.questions[question].comments[own]),
  );
  const applying = recorded.filter((own) => !reasonOf(own));
  const contrasts = applying.map((question) => contrasted(key, question, pair));
  const sections = Object.entries(CONTRASTS).map(([contrast, title], order) => {
    const questions = applying.filter((_, place) => contrasts[place] === contrast);
    if (!questions.length) return order === 0 && el("p", "No single question that applies is sure to tell them apart.");
    const summary = el("summary", `${title} (${questions.length})`);
    return el("details", { open: order < 2 ? "" : null }, summary, tableOf(questions));
  });
  const notes = noteRows(key, pair);
  openSheet(
    "Comparison",
    withOffer(app, el("div.pair", ...heads)),
    ...sections,
    ...inapplicableFolds(recorded, reasonOf, tableOf),
    notes.length > 0 && el("details.notes", { open: "" }, el("summary", "Notes"), contrastTable(key, pair, notes)),
  );
}

/** @param {Key} key @param {number[]} pair @param {HTMLElement[]} bodies */
function contrastTable(key, pair, bodies) {
  const names = pair.map((own) => el("th", { scope: "col", dir: "auto" }, key.candidates[own].name));
  return el("table.contrast", el("thead", el("tr", ...names)), ...bodies);
}

/** A heading across both columns, over a cell in each. @param {Child[]} heading @param {Child[][]} cells */
function headedRow(heading, cells) {
  const head = el("th", { scope: "rowgroup", colspan: 2 }, el("div", ...heading));
  return el("tbody", el("tr", head), el("tr", ...cells.map((own) => el("td", { dir: "auto" }, ...own))));
}

/** @param {App} app @param {number[]} pair @param {number} question @param {boolean} applies */
function questionRows(app, pair, question, applies) {
  const { key, search } = app;
  const own = key.questions[question];
  const pieces = search.answers.find((answer) => answer.question === question)?.pieces;
  const ask = button("button.link", () => app.choose(question), { "aria-label": `Answer: ${own.wording}` }, "Answer");
  const said = pieces ? el("span.note", "You said: ", quote(phrase(own, pieces))) : applies && ask;
  const cells = pair.map((one) => [
    expectation(key, question, one) || "not recorded",
    own.comments[one] && el("p.note", own.comments[one]),
  ]);
  return headedRow([quote(own.wording), said], cells);
}

/** What the key says of either besides its entries. @param {Key} key @param {number[]} pair */
function noteRows({ candidates }, pair) {
  const texts = pair.map((own) => new Map([["Description", candidates[own].help.text], ...candidates[own].texts]));
  const headings = [...new Set(texts.flatMap((own) => [...own.keys()]))];
  return headings
    .filter((heading) => texts.some((own) => own.get(heading)))
    .map((heading) =>
      headedRow(
        [quote(heading)],
        texts.map((own) => [own.get(heading) || "not recorded"]),
      ),
    );
}
