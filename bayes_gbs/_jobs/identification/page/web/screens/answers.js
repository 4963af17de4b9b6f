// All that has been told, each part of which can be changed or taken back.

import { membersOf, settledBy } from "../engine/belief.js";
import { judged } from "../engine/verdicts.js";
import { button, el, quote } from "./dom.js";
import { byTarget, leaderOf, namesOf } from "./ranking.js";
import { expectation, farRemark, whyInapplicable } from "./remarks.js";
import { counted, phrase } from "./words.js";

/** @import { App } from "../app.js" */

/** @param {App} app */
export function undoButton(app) {
  return app.trail.canUndo && button("button.link.aside", () => app.undo(), "Undo");
}

/** @param {string} verb @param {string} subject @param {() => void} act */
function action(verb, subject, act) {
  return button("button.link", act, { "aria-label": `${verb}: ${subject}` }, verb);
}

/** @param {App} app */
function answerRows(app) {
  const { key, search } = app;
  const settled = settledBy(key.model, search);
  const leader = leaderOf(app);
  return search.answers.map((answer, place) => {
    const { question, pieces } = answer;
    const own = key.questions[question];
    const isReal = pieces?.some((piece) => piece !== key.model.columns[question].inapplicable);
    const inapplicable = isReal && whyInapplicable(key, search, settled, question);
    const far = farRemark(key, answer);
    const conflict =
      leader &&
      judged(key, answer, leader.likeliest) === "conflict" &&
      el(
        "p.problem.conflict",
        key.model.forest ? "Unusual for " : "Conflicts with ",
        quote(leader.likeliestName),
        ". Expected: ",
        quote(expectation(key, question, leader.likeliest)),
      );
    return el(
      "li",
      el(
        "div",
        el("span.note", quote(own.wording)),
        el(pieces ? "span.said" : "span.said.skipped", quote(phrase(own, pieces))),
      ),
      action("Change", own.wording, () => app.choose(question, place)),
      action("Remove", own.wording, () => app.remove(place)),
      inapplicable && el("p.problem", `This should not apply, since ${inapplicable}.`),
      far && el("p.problem", far),
      conflict,
    );
  });
}

/** One for each target, since a group is ruled out at one press. @param {App} app */
function ruledOutRows(app) {
  const { key, search } = app;
  return [...byTarget(key, search.out)].map(([target, members]) => {
    const group = members.length === membersOf(key.model, target).length && key.groups?.[target];
    const name = group || namesOf(key, members);
    const note = group ? `Ruled out, with its ${counted(members.length, "member")}` : "Ruled out";
    return el(
      "li",
      el("div", el("span.note", note), el("span.said", quote(name))),
      action("Bring back", name, () => app.bringBack(members)),
    );
  });
}

/** @param {App} app */
export function answersPanel(app) {
  const rows = [...answerRows(app), ...ruledOutRows(app)];
  return (
    rows.length > 0 &&
    el(
      "section.panel.answers",
      { "aria-labelledby": "answers" },
      el(
        "div.panel-head",
        el("h2", { id: "answers" }, "Your answers"),
        app.question !== null && button("button.link", () => app.restart(), "Start again"),
      ),
      el("ol", ...rows),
    )
  );
}
