// Sums, in and out of log space.

/** @import { Numbers } from "./types.js" */

/** @param {Numbers} values */
export function sum(values) {
  let total = 0;
  for (let at = 0; at < values.length; at++) total += values[at];
  return total;
}

/** The first place of the largest. @param {Numbers} values */
export function argmax(values) {
  let best = 0;
  for (let at = 1; at < values.length; at++) if (values[at] > values[best]) best = at;
  return best;
}

/** @param {Numbers} values @param {Numbers} segment That of each value. @param {number} count */
export function sumBy(values, segment, count) {
  const sums = new Float64Array(count);
  for (let at = 0; at < values.length; at++) sums[segment[at]] += values[at];
  return sums;
}

/** log Σ exp over each segment, each on its own scale so that none underflows.
 * @param {Float64Array} logs @param {Numbers} segment @param {number} count */
export function logSumBy(logs, segment, count) {
  const top = new Float64Array(count).fill(-Number.MAX_VALUE);
  for (let at = 0; at < logs.length; at++) top[segment[at]] = Math.max(top[segment[at]], logs[at]);
  const scaled = logs.map((log, at) => Math.exp(log - top[segment[at]]));
  return sumBy(scaled, segment, count).map((mass, at) => Math.log(mass) + top[at]);
}

/** @param {Float64Array} logs */
export function logSum(logs) {
  return logSumBy(logs, new Uint8Array(logs.length), 1)[0];
}

/** Probabilities in proportion to exp; all 0 if every mass is. @param {Float64Array} logs */
export function softmax(logs) {
  const total = Math.max(logSum(logs), -Number.MAX_VALUE);
  return logs.map((log) => Math.exp(log - total));
}

/** The entropy of some masses, times their sum. @param {Numbers} masses */
export function spread(masses) {
  const total = sum(masses);
  let entropy = 0;
  for (let at = 0; at < masses.length; at++) if (masses[at] > 0) entropy -= masses[at] * Math.log(masses[at] / total);
  return entropy;
}
