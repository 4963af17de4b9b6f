// One candidate: what it is like, and how it stands to each answer.

import { leavesOne } from "../engine/belief.js";
import { expectedOf, judged } from "../engine/verdicts.js";
import { chooseRival } from "./comparison.js";
import { button, el, prose, quote } from "./dom.js";
import { gallery, withOffer } from "./gallery.js";
import { rankedList, rankedSingly } from "./ranking.js";
import { openSheet } from "./sheet.js";
import { chance, phrase, plainly } from "./words.js";

/** @import { App } from "../app.js" */
/** @import { Ranked } from "./ranking.js" */

const VERDICTS = { match: "Match", conflict: "Conflict", unknown: "Not recorded" };

/** @param {App} app @param {Ranked} ranked */
export function openRanked(app, ranked) {
  if (ranked.members.length > 1) openGroup(app, ranked);
  else openPortrait(app, ranked.members[0]);
}

/** @param {App} app @param {number} candidate */
function openPortrait(app, candidate) {
  const { key, search, belief } = app;
  const { name, help, texts } = key.candidates[candidate];
  const group = key.groups?.[key.model.targetOf[candidate]];
  const pictures = gallery(app, help.pictures, name);
  const answers = search.answers.filter((own) => own.pieces);
  const recorded = key.questions.flatMap(({ wording, comments }, question) => {
    const expected = expectedOf(key, question, candidate);
    const said = [expected, comments[candidate] && `(${comments[candidate]})`].filter(Boolean).join(" ");
    return said ? [[wording, said]] : [];
  });
  const entries = [...(group === undefined ? [] : [["Group", group]]), ...texts, ...recorded]
    .filter(([, text]) => text !== "n/a")
    .map(([term, text]) => el("div", el("dt", { dir: "auto" }, term), el("dd", { dir: "auto" }, plainly(text))));
  openSheet(
    name,
    el(
      "p.figure",
      ...(search.out.includes(candidate) ? ["Ruled out"] : [chance(belief.candidates[candidate]), " probable"]),
    ),
    el(
      "div.actions",
      key.candidates.length > 1 && button("button.plain", () => chooseRival(app, candidate), "Compare"),
      rulingButton(app, [candidate], "Not this one"),
    ),
    pictures && withOffer(app, el("div", pictures)),
    prose(help.text),
    answers.length > 0 && el("h3", "Your answers"),
    answers.length > 0 && el("ul.verdicts", ...answers.map((own) => verdictRow(app, own, candidate))),
    entries.length > 0 && el("h3", "In this key"),
    entries.length > 0 && el("dl.facts", ...entries),
  );
}

/** @param {App} app @param {Ranked} ranked */
function openGroup(app, { name, members, probability }) {
  openSheet(
    name,
    el("p.figure", chance(probability), " probable in all"),
    !app.key.groups && el("p", "No question in this key tells these apart."),
    el("div.actions", rulingButton(app, members, "Not these")),
    rankedList(app, "Find a member", rankedSingly(app, members), (own) => openRanked(app, own)),
  );
}

/** @param {App} app @param {number[]} candidates @param {string} label */
function rulingButton(app, candidates, label) {
  const { out } = app.search;
  if (candidates.every((own) => out.includes(own))) {
    return button("button.plain", () => app.bringBack(candidates), "Bring back");
  }
  return (
    leavesOne(app.key.model, [...out, ...candidates]) && button("button.plain", () => app.ruleOut(candidates), label)
  );
}

/** @param {App} app @param {import("../engine/types.js").Answer} answer @param {number} candidate */
function verdictRow({ key }, answer, candidate) {
  const question = key.questions[answer.question];
  const verdict = judged(key, answer, candidate);
  const expected = plainly(expectedOf(key, answer.question, candidate));
  const said = phrase(question, answer.pieces);
  return el(
    "li",
    el("span.note", { dir: "auto" }, question.wording),
    el(`span.verdict.${verdict}`, VERDICTS[verdict]),
    el("span.said", quote(said), expected && expected !== said && el("span.note", " · expected: ", quote(expected))),
  );
}
