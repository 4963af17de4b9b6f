// From all that a person has told to the posterior, the next question, and whether to stop.

import { keyPosterior } from "./bayes.js";
import { Settled } from "./conditions.js";
import { forestPosterior } from "./forest.js";
import { responseTo } from "./likelihood.js";
import { argmax, softmax } from "./sums.js";

/** @import { Belief, Model, Search } from "./types.js" */

/** @param {Model} model @param {Search} search @returns {Belief} */
export function believe(model, search) {
  const settled = settledBy(model, search);
  const closed = new Set(search.answers.filter((own) => !(model.repeatable && own.pieces)).map((own) => own.question));
  const open = model.columns.map(
    ({ askable, cost }, question) =>
      askable && cost !== null && !closed.has(question) && settled.blocker(question) === undefined,
  );
  const { candidates, logTargets, worth, next } = model.forest
    ? forestPosterior(model, model.forest, search, open)
    : keyPosterior(model, search, open);
  const all = softmax(logTargets);
  const targets = all.subarray(0, all.length - Number(model.outsider));
  const top = logTargets[argmax(logTargets.subarray(0, targets.length))];
  const best = logTargets.findIndex((log) => log >= top - model.rules.tie);
  const leader = logTargets[best] > -Infinity ? best : null;
  const outside = leader === null ? 1 : (all[targets.length] ?? 0);

  const { confidence, budget, tie } = model.rules;
  const isSure = (/** @type {number} */ probability) => 1 - probability <= (1 - confidence) * (1 + tie);
  /** @type {Belief["reason"]} */
  let reason = null;
  if (outside > 0.5 && isSure(outside)) reason = "no_fit";
  else if (isSure(targets[best])) reason = "confident";
  else if (next === null) reason = outside > 0.5 ? "no_fit" : "exhausted";
  else if (budget !== null && search.answers.filter((own) => own.pieces).length >= budget) reason = "budget";
  return { candidates, targets, outside, leader, worth, next, reason };
}

/** An answer that is unlike all past cases settles nothing. @param {Model} model @param {Search} search */
export function settledBy({ columns, forest }, { answers }) {
  const settled = new Settled(columns);
  for (const { question, pieces } of answers) {
    if (pieces && !(forest && responseTo(columns[question], pieces).novel)) settled.add(question, pieces);
  }
  return settled;
}

/** The candidates that a target stands for. @param {Model} model @param {number} target */
export function membersOf({ forest, targetOf, hypotheses }, target) {
  return forest ? [target] : [...Array(hypotheses).keys()].filter((row) => targetOf[row] === target);
}

/** Whether the search has a candidate left without those that are `out`. @param {Model} model @param {number[]} out */
export function leavesOne({ prior, hypotheses }, out) {
  return prior.some((own, candidate) => own > 0 && candidate < hypotheses && !out.includes(candidate));
}
