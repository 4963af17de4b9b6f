// The calibrated posterior of a forest, and its best question. It follows `cases/posterior.py` and `_math/blending.py`.

import { addRow, informationOf, planFrom, poolsOf } from "./information.js";
import { responseTo, tableOf } from "./likelihood.js";
import { logSum, logSumBy, softmax, sum, sumBy } from "./sums.js";

/** @import { OutsiderAnswers } from "./information.js" */
/** @import { Forest, Model, Numbers, Search } from "./types.js" */

/** @param {Model} model @param {Forest} forest @param {Search} search @param {boolean[]} open */
export function forestPosterior(model, forest, { answers, out }, open) {
  const logLikelihood = new Float64Array(forest.tree.length + 1);
  let logOdds = Math.log(forest.noneOfThese / (1 - forest.noneOfThese));
  for (const { question, pieces } of answers) {
    if (!pieces) continue;
    const { chances, novel } = responseTo(model.columns[question], pieces);
    if (novel) logOdds += Math.log(forest.novelOdds);
    else for (let row = 0; row < chances.length; row++) logLikelihood[row] += Math.log(chances[row]);
  }
  const { weights, logLabels, strangeness } = opinionsOf(model, forest, logLikelihood);
  logOdds += dot(strangeness, forest.novelty);
  for (const label of out) logLabels[label] = -Infinity;
  const logTargets = model.outsider ? Float64Array.of(...logLabels, logOdds) : logLabels;
  const candidates = softmax(logTargets).subarray(0, model.hypotheses);

  // Questions are chosen under the trees' even average, before calibration.
  const tilt = Float64Array.from(model.prior, (own, label) => own / forest.frequency[label]);
  const total = dot(sumBy(weights, model.targetOf, model.hypotheses), tilt);
  for (const label of out) tilt[label] = 0;
  const logAverage = Float64Array.from(model.targetOf, (label, row) =>
    label < tilt.length ? Math.log((weights[row] * tilt[label]) / total) : Math.min(logOdds, 30),
  );
  const trust = Math.min(forest.novelty[0], 1);
  // It answers like all the cases as far as that likelihood is trusted, and otherwise as the other rows do.
  /** @type {OutsiderAnswers} */
  const newLabelAnswers = (column, others) => {
    const total = sum(others) || 1;
    const chances = others.map((mass) => ((1 - trust) * mass) / total);
    addRow(chances, tableOf(column).chances, forest.tree.length, trust);
    return chances;
  };
  const outsiderAnswers = model.outsider ? newLabelAnswers : null;
  const information = informationOf(model, open, poolsOf(model, true), softmax(logAverage), outsiderAnswers);
  const doubt = 1 - Math.max(...softmax(logTargets));
  // With no floor even a question that tells nothing is asked, since it may let the next one tell.
  const least = forest.floor ? Math.min(forest.floor, forest.doubtShare * doubt) + forest.leastVisible : -1;
  const { worth, next } = planFrom(model, information, open);
  return { candidates, logTargets, worth, next: information.some((own) => own > least) ? next : null };
}

/** Bayes' rule within each tree, and the blend of the trees' opinion with that of their roots.
 * @param {Model} model @param {Forest} forest @param {Float64Array} logLikelihood */
function opinionsOf({ targetOf, hypotheses, prior }, forest, logLikelihood) {
  const { tree, trees, share, frequency, powers, leastSupport } = forest;
  const logRows = Float64Array.from(share, (own, row) => logLikelihood[row] + Math.log(own));
  const logTrees = logSumBy(logRows, tree, trees);
  const weights = logRows.map((log, row) => Math.exp(log - logTrees[tree[row]]) / trees);
  const roots = softmax(
    Float64Array.from(frequency, (own, label) => logLikelihood[targetOf.indexOf(label)] + Math.log(own)),
  );
  const supports = [sumBy(weights, targetOf, hypotheses), roots].map((opinion) =>
    opinion.map((own, label) => Math.log(((1 - leastSupport) * own) / frequency[label] + leastSupport)),
  );
  const narrowing = Math.log(trees * dot(weights, weights)) / Math.log(dot(share, share) / trees);
  const resolved = Math.min(Math.max(1 - narrowing, 0), 1);
  const knots = [(1 - resolved) ** 2, 2 * resolved * (1 - resolved), resolved ** 2];
  const power = [0, 1].map((opinion) => knots.reduce((total, knot, at) => total + knot * powers[at][opinion], 0));
  const logits = Float64Array.from(
    prior,
    (own, label) => Math.log(own) + power[0] * supports[0][label] + power[1] * supports[1][label],
  );
  const logTotal = logSum(logits);
  const agreement = sum(supports[0].map((own, label) => (frequency[label] * Math.exp(own)) ** 2));
  const discord = (1 - agreement + leastSupport) / (1 - dot(frequency, frequency) + leastSupport);
  const logRatio = logLikelihood[tree.length] - logSum(logTrees) + Math.log(trees);
  return {
    weights,
    logLabels: logits.map((own) => own - logTotal),
    strangeness: [logRatio, resolved, Math.log(discord)],
  };
}

/** @param {Numbers | number[]} one @param {Numbers | number[]} other */
function dot(one, other) {
  return sum(Float64Array.from(one, (own, at) => own * other[at]));
}
