// The result: which it is, how sure, and why the search stopped.

import { leavesOne } from "../engine/belief.js";
import { judged } from "../engine/verdicts.js";
import { undoButton } from "./answers.js";
import { button, el, quote } from "./dom.js";
import { gallery, withOffer } from "./gallery.js";
import { openRanked } from "./portrait.js";
import { openQuestions } from "./questions.js";
import { leaderOf, outsiderLeads } from "./ranking.js";
import { expectation } from "./remarks.js";
import { chance, counted, percent, phrase } from "./words.js";

/** @import { App } from "../app.js" */
/** @typedef {NonNullable<ReturnType<typeof leaderOf>>} Leader */

/** @param {App} app */
export function verdictOf(app) {
  const leader = leaderOf(app);
  if (!leader || outsiderLeads(app)) return `none of these, ${percent(app.belief.outside)}`;
  return `${leader.name}, ${percent(leader.probability)}`;
}

/** @param {App} app */
export function endingCard(app) {
  const { key, belief, search } = app;
  const leader = leaderOf(app);
  const best = outsiderLeads(app) ? null : leader;
  const isSure = best !== null && belief.reason === "confident";
  const isOne = best?.members.length === 1;
  const pictures = isOne && gallery(app, key.candidates[best.likeliest].help.pictures.slice(0, 2), best.name);
  const goOn = () => (belief.next === null ? openQuestions(app) : app.change({ goesOn: true }));
  const guess = equalsOf(app) > 0 ? "One of the likeliest is " : "The best guess is ";
  return el(
    isSure ? "section.card.ending.sure" : "section.card.ending",
    { "aria-labelledby": "now" },
    el("p.eyebrow", isSure ? "Identified" : belief.reason === "no_fit" ? "No match" : "Not certain"),
    el(
      "h2",
      { id: "now", tabindex: -1 },
      best && el("span.lead-in", isSure ? "It is most likely " : guess),
      best ? quote(best.name) : "None of these",
    ),
    leader && el("p.figure", chance(best?.probability ?? belief.outside), " probable"),
    el("p", whyItStopped(app)),
    ...(leader ? cautions(app, leader) : []),
    pictures && withOffer(app, el("div", pictures)),
    el(
      "div.actions",
      leader &&
        button(
          "button.primary",
          () => openRanked(app, leader),
          best ? `See ${isOne ? "it" : "them"}` : "See the nearest",
        ),
      leader && button("button.plain", goOn, "Keep going"),
      best &&
        leavesOne(key.model, [...search.out, ...best.members]) &&
        button("button.plain", () => app.ruleOut(best.members), isOne || key.groups ? "Not that one" : "Not those"),
      button("button.plain", () => app.restart(), "Start again"),
      undoButton(app),
    ),
  );
}

/** @param {App} app */
function whyItStopped(app) {
  const { key, belief, search } = app;
  const { confidence, budget } = key.model.rules;
  const answered = counted(search.answers.filter((own) => own.pieces).length, "answer");
  const level = `${Number((100 * confidence).toPrecision(12))}%`;
  const skipped = search.answers.some((own) => !own.pieces) ? " One that you skipped might help." : "";
  if (belief.leader === null) return `Every candidate conflicts with some answer. ${doubt(app)}`;
  if (belief.reason === "confident") {
    return `The key stopped after ${answered}, because ${outsiderLeads(app) ? "the nearest" : "this"} has reached ${level}.`;
  }
  if (belief.reason === "budget") return `The key stopped at its limit of ${counted(budget ?? 0, "answer")}.`;
  if (belief.reason === "no_fit") return `The key stopped after ${answered}, and no candidate fits well.`;
  return `The key stopped short of ${level} after ${answered}, because no question that is left is worth asking.${skipped}`;
}

/** How many others are as likely as the leader. @param {App} app */
function equalsOf({ key, belief: { targets, leader } }) {
  return targets.filter((own) => own >= targets[leader ?? 0] * (1 - key.model.rules.tie)).length - 1;
}

/** @param {App} app */
function doubt({ key }) {
  return `${key.model.forest ? "A case like this" : "Your specimen"} may not be in this key, or an answer may be wrong.`;
}

/** What else a careful reader should know. @param {App} app @param {Leader} leader */
function cautions(app, leader) {
  const { key, search } = app;
  const judgedAs = (/** @type {string} */ verdict) =>
    search.answers.filter((own) => own.pieces && judged(key, own, leader.likeliest) === verdict);
  const [conflicts, gaps] = [judgedAs("conflict"), judgedAs("unknown")];
  const [equals, isOutside] = [equalsOf(app), outsiderLeads(app)];
  const remarks = [
    isOutside && `The nearest is ${leader.name}, at ${percent(leader.probability)}.`,
    leader.members.length > 1 && !key.groups && "No question in this key tells these apart.",
    equals > 0 && `${counted(equals, "other")} ${equals > 1 ? "are" : "is"} just as likely.`,
    gaps.length > 0 &&
      `${gaps.length} of your answers cannot be checked against it, since its description is incomplete.`,
    isOutside && !conflicts.length && doubt(app),
  ];
  return [...remarks.map((own) => own && el("p", own)), conflicts.length > 0 && conflictList(app, leader, conflicts)];
}

/** @param {App} app @param {Leader} leader @param {import("../engine/types.js").Answer[]} conflicts */
function conflictList(app, { likeliest, likeliestName }, conflicts) {
  const { key } = app;
  const verb = key.model.forest ? "would be unusual for" : "did not match";
  const rows = conflicts.map(({ question, pieces }) =>
    el(
      "li",
      el("p.said", quote(key.questions[question].wording)),
      el("p", "You said: ", quote(phrase(key.questions[question], pieces))),
      el("p", "Expected: ", quote(expectation(key, question, likeliest))),
    ),
  );
  return el(
    "div.warning.conflicts",
    el("p", `${conflicts.length} of your answers ${verb} `, quote(likeliestName), `. ${doubt(app)}`),
    el("ul", ...rows),
  );
}
