// The posterior of a key, by Bayes' rule, and its best question. It follows `keys/posterior.py` and `_finite/scores.py`.

import { Forms } from "./forms.js";
import { informationOf, planFrom, poolsOf } from "./information.js";
import { entryOf, responseTo } from "./likelihood.js";
import { Outsider } from "./outsider.js";
import { argmax, logSumBy, softmax, sum } from "./sums.js";

/** @import { Column, Model, Numbers, Plan, Search } from "./types.js" */

/** @param {Model} model @param {Search} search @param {boolean[]} open */
export function keyPosterior(model, search, open) {
  const outsider = model.copies && new Outsider(model, model.copies);
  const forms = new Forms(model.families);
  const logRows = logWeightsOf(model, search, outsider, forms);
  const logTargets = logSumBy(logRows, model.targetOf, model.targetOf[argmax(model.targetOf)] + 1);
  const candidates = softmax(logRows).subarray(0, model.hypotheses);
  return { candidates, logTargets, ...keyPlan(model, open, logRows, logTargets, outsider, forms) };
}

/** By the chain rule: each answer's likelihood, given those before it. `outsider` and `forms` are told each answer.
 * @param {Model} model @param {Search} search @param {Outsider | null} outsider @param {Forms} forms */
function logWeightsOf({ columns, prior, hypotheses }, { answers, out }, outsider, forms) {
  const logRows = Float64Array.from(prior, Math.log);
  for (const row of out) logRows[row] = -Infinity;
  for (const { question, pieces } of answers) {
    if (!pieces) continue;
    const column = columns[question];
    const { chances, relatives = chances } = responseTo(column, pieces);
    const byRow = (/** @type {Numbers} */ byEntry) => logRows.map((_, row) => byEntry[entryOf(column, row)]);
    const given = byRow(chances);
    forms.tell(column, pieces, given);
    for (let row = 0; row < hypotheses; row++) logRows[row] += Math.log(given[row]);
    if (outsider) logRows[hypotheses] += Math.log(outsider.tell(column, byRow(relatives)));
  }
  return logRows;
}

/**
 * Once the leader is sure, every question looks useless. So its odds are capped, in units of the runner-up.
 * @param {Model} model @param {boolean[]} open @param {Float64Array} logRows @param {Float64Array} logTargets
 * @param {Outsider | null} outsider @param {Forms} forms @returns {Plan}
 */
function keyPlan(model, open, logRows, logTargets, outsider, forms) {
  const { targetOf, rules } = model;
  const leader = argmax(logTargets);
  const rivals = logTargets.map((log, target) => (target === leader ? -Infinity : log));
  const unit = rivals[argmax(rivals)];
  if (unit === -Infinity) return { worth: new Float64Array(open.length), next: null };
  const rest = sum(rivals.map((log) => Math.exp(log - unit)));
  const capped = Math.min(Math.exp(logTargets[leader] - unit), rules.cap * rest);
  const weights = logRows.map(
    (log, row) =>
      (targetOf[row] === leader ? capped * Math.exp(log - logTargets[leader]) : Math.exp(log - unit)) / (rest + capped),
  );
  const least = (rules.floor * rest) / (rest + capped);
  const outsiders = rules.outsiderFloor * Math.min(weights[weights.length - 1], rest / (rest + capped));
  const outsiderAnswers = outsider && ((/** @type {Column} */ column) => outsider.answers(column));
  // If no question tells of the target alone, as with exclusive or, one may tell of the row.
  for (const pooled of new Set([model.pooled, false])) {
    const information = informationOf(model, open, poolsOf(model, pooled), weights, outsiderAnswers, forms);
    const useful = [...information].map((own) => own > Math.max(least, outsiders));
    if (useful.includes(true)) return planFrom(model, information, useful);
  }
  return lastResort(model, open, weights, leader, least);
}

/** A question that separates the leader from its rivals, though too finely for its outcomes to show.
 * @param {Model} model @param {boolean[]} open @param {Float64Array} weights @param {number} leader
 * @param {number} least @returns {Plan} */
function lastResort({ columns, targetOf, hypotheses }, open, weights, leader, least) {
  const top = argmax(weights.map((weight, row) => weight * Number(targetOf[row] === leader)));
  const rivals = weights.subarray(0, hypotheses).map((weight, row) => weight * Number(targetOf[row] !== leader));
  const worth = Float64Array.from(columns, (column, question) =>
    open[question] && column.coarse && top < hypotheses
      ? sum(rivals.map((weight, row) => weight * Number(entryOf(column, row) !== entryOf(column, top))))
      : 0,
  );
  return { worth, next: worth[argmax(worth)] > least ? argmax(worth) : null };
}
