// What a question's answer is expected to tell, in nats.

import { entryOf, tableOf } from "./likelihood.js";
import { argmax, spread } from "./sums.js";

/** @import { Column, Model, Numbers } from "./types.js" */

/** @typedef {(column: Column, others: Float64Array) => Float64Array} OutsiderAnswers The chance of each outcome from
 * "none of these", which has the last weight. `others` has their masses among the other rows. */

/** The rows of each target but "none of these"; unless `pooled`, each row alone.
 * @param {Model} model @param {boolean} pooled */
export function poolsOf({ targetOf, outsider }, pooled) {
  /** @type {number[][]} */
  const pools = [];
  for (let row = 0; row < targetOf.length - Number(outsider); row++) {
    const pool = pooled ? targetOf[row] : row;
    pools[pool] ??= [];
    pools[pool].push(row);
  }
  return pools.filter(Boolean);
}

/**
 * For each question that is `open`, the mutual information of its answer and the pool.
 * @param {Model} model @param {boolean[]} open @param {number[][]} pools
 * @param {Float64Array} weights Those of the rows, which sum to 1.
 * @param {OutsiderAnswers | null} outsiderAnswers @param {import("./forms.js").Forms} [forms]
 */
export function informationOf(model, open, pools, weights, outsiderAnswers, forms) {
  return Float64Array.from(model.columns, (column, question) =>
    open[question] ? informationIn(column, pools, weights, outsiderAnswers, forms?.answers(column)) : 0,
  );
}

/** The most information for its cost among the `useful` questions.
 * @param {Model} model @param {Float64Array} information @param {boolean[]} useful @returns {import("./types.js").Plan} */
export function planFrom({ columns }, information, useful) {
  const worth = information.map((own, question) => (useful[question] ? own / (columns[question].cost ?? Infinity) : 0));
  const ranked = worth.map((own, question) => (useful[question] ? own : -1));
  return { worth, next: useful.includes(true) ? argmax(ranked) : null };
}

/** @param {Column} column @param {number[][]} pools @param {Float64Array} weights
 * @param {OutsiderAnswers | null} outsiderAnswers
 * @param {Map<number, Float64Array>} [byRow] The chances of the rows that do not answer as their entries do. */
function informationIn(column, pools, weights, outsiderAnswers, byRow) {
  const { width } = column;
  const { chances } = tableOf(column);
  const answers = new Float64Array(width);
  const own = new Float64Array(width);
  // Pools of one row are gathered by entry, whose entropy is then found once for the whole search.
  const alone = new Float64Array(chances.length / width);
  let remaining = 0;
  for (const rows of pools) {
    if (rows.length === 1 && !byRow?.has(rows[0])) {
      alone[entryOf(column, rows[0])] += weights[rows[0]];
      continue;
    }
    own.fill(0);
    for (const row of rows) {
      const given = byRow?.get(row);
      addRow(own, given ?? chances, given ? 0 : entryOf(column, row), weights[row]);
    }
    remaining += spread(own);
    addRow(answers, own, 0, 1);
  }
  column.entropy ??= new Float64Array(alone.length);
  for (let entry = 0; entry < alone.length; entry++) {
    if (!alone[entry]) continue;
    column.entropy[entry] ||= spread(chances.subarray(entry * width, (entry + 1) * width));
    remaining += alone[entry] * column.entropy[entry];
    addRow(answers, chances, entry, alone[entry]);
  }
  if (outsiderAnswers) {
    addRow(own.fill(0), outsiderAnswers(column, answers), 0, weights[weights.length - 1]);
    remaining += spread(own);
    addRow(answers, own, 0, 1);
  }
  return Math.max(spread(answers) - remaining, 0);
}

/** @param {Float64Array} sums @param {Numbers} table @param {number} row @param {number} weight */
export function addRow(sums, table, row, weight) {
  for (let at = 0, from = row * sums.length; at < sums.length; at++) sums[at] += weight * table[from + at];
}
