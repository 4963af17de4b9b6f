// The result: which it is, how sure, and why the search stopped.

import { leavesOne, membersOf } from "../engine/belief.js";
import { judged } from "../engine/verdicts.js";
import { undoButton } from "./answers.js";
import { button, el, quote } from "./dom.js";
import { gallery, withOffer } from "./gallery.js";
import { openGroup, openPortrait } from "./portrait.js";
import { openQuestions } from "./questions.js";
import { chance, counted, percent, someOf } from "./words.js";

/** @import { App } from "../app.js" */

/** The candidates of the likeliest target, and what to call it. @param {App} app @param {number} target */
function targetNamed({ key, belief }, target) {
  const members = membersOf(key.model, target).filter((own) => belief.candidates[own] > 0 || !belief.targets[target]);
  return { members, name: key.groups?.[target] ?? someOf(members.map((own) => key.candidates[own].name)) };
}

/** @param {App} app */
export function verdictOf(app) {
  const { leader, reason, outside, targets } = app.belief;
  if (leader === null || reason === "no_fit") return `none of these, ${percent(outside)}`;
  return `${targetNamed(app, leader).name}, ${percent(targets[leader])}`;
}

/** @param {App} app */
export function endingCard(app) {
  const { key, belief, search } = app;
  const { leader, reason, outside, targets } = belief;
  const fits = leader !== null && reason !== "no_fit";
  const { members, name } = leader === null ? { members: [], name: "" } : targetNamed(app, leader);
  const probability = fits ? targets[leader] : outside;
  const isOne = members.length === 1;
  const pictures = fits && isOne && gallery(app, key.candidates[members[0]].help.pictures.slice(0, 2), name);
  const show = () => (isOne ? openPortrait(app, members[0]) : openGroup(app, name, members));
  const goOn = () => (belief.next === null ? openQuestions(app) : app.change({ goesOn: true }));
  const guess = equalsOf(app) > 0 ? "One of the likeliest is " : "The best guess is ";
  const eyebrow = { confident: "Identified", no_fit: "No match", exhausted: "Not certain", budget: "Not certain" };
  return el(
    reason === "confident" ? "section.card.ending.sure" : "section.card.ending",
    { "aria-labelledby": "now" },
    el("p.eyebrow", eyebrow[reason ?? "exhausted"]),
    el(
      "h2",
      { id: "now", tabindex: -1 },
      fits && el("span.lead-in", reason === "confident" ? "It is most likely " : guess),
      fits ? quote(name) : "None of these",
    ),
    leader !== null && el("p.figure", chance(probability), " probable"),
    el("p", whyItStopped(app)),
    ...cautions(app, members, name).map((own) => el("p", own)),
    pictures && withOffer(app, el("div", pictures)),
    el(
      "div.actions",
      leader !== null && button("button.primary", show, fits ? `See ${isOne ? "it" : "them"}` : "See the nearest"),
      leader !== null && button("button.plain", goOn, "Keep going"),
      fits &&
        leavesOne(key.model, [...search.out, ...members]) &&
        button("button.plain", () => app.ruleOut(members), isOne || key.groups ? "Not that one" : "Not those"),
      button("button.plain", () => app.restart(), "Start again"),
      undoButton(app),
    ),
  );
}

/** @param {App} app */
function whyItStopped({ key, belief, search }) {
  const { confidence, budget } = key.model.rules;
  const answered = counted(search.answers.filter((own) => own.pieces).length, "answer");
  const level = `${Number((100 * confidence).toPrecision(12))}%`;
  const skipped = search.answers.some((own) => !own.pieces) ? " One that you skipped might help." : "";
  if (belief.leader === null) return "Every candidate conflicts with some answer. Change or remove one to go on.";
  if (belief.reason === "confident") return `The key stopped after ${answered}, because this has reached ${level}.`;
  if (belief.reason === "budget") return `The key stopped at its limit of ${counted(budget ?? 0, "answer")}.`;
  if (belief.reason === "no_fit") {
    return `The key stopped after ${answered}, which fit no candidate well. It may not be in this key, or an answer may be wrong.`;
  }
  return `The key stopped short of ${level} after ${answered}, because no question that is left is worth asking.${skipped}`;
}

/** How many others are as likely as the leader. @param {App} app */
function equalsOf({ key, belief: { targets, leader } }) {
  return targets.filter((own) => own >= targets[leader ?? 0] * (1 - key.model.rules.tie)).length - 1;
}

/** What else a careful reader should know. @param {App} app @param {number[]} members @param {string} name */
function cautions(app, members, name) {
  const { key, belief, search } = app;
  const { leader, reason, targets, candidates, outside } = belief;
  if (leader === null) return [];
  const likeliest = members.reduce((best, own) => (candidates[own] > candidates[best] ? own : best));
  const verdicts = search.answers.filter((own) => own.pieces).map((own) => judged(key, own, likeliest));
  const [conflicts, gaps] = ["conflict", "unknown"].map((kind) => verdicts.filter((own) => own === kind).length);
  const equals = equalsOf(app);
  const conflicting = key.model.forest ? "would be unusual for it" : "did not match its description";
  return [
    reason === "no_fit" && `The nearest is ${name}, at ${percent(targets[leader])}.`,
    members.length > 1 && !key.groups && "No question in this key tells these apart.",
    equals > 0 && `${counted(equals, "other")} ${equals > 1 ? "are" : "is"} just as likely.`,
    conflicts > 0 && `${conflicts} of your answers ${conflicting}.`,
    gaps > 0 && `${gaps} of your answers cannot be checked against it, since its description is incomplete.`,
    reason !== "no_fit" && outside > targets[leader] && `None of these is likelier still, at ${percent(outside)}.`,
  ].filter((own) => own !== false);
}
