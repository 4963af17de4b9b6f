// What may be wrong with an answer or a question, in words.

import { expectedOf, isFar } from "../engine/verdicts.js";
import { phrase, plainly } from "./words.js";

/** @import { Settled } from "../engine/conditions.js" */
/** @import { Answer, Key, Search } from "../engine/types.js" */

/** @param {Key} key @param {Answer} answer */
export function farRemark(key, answer) {
  if (!isFar(key, answer)) return null;
  const own = key.questions[answer.question];
  const extent = own.measure?.extent ? ` (${phrase(own, [own.measure.extent])})` : "";
  return `“${phrase(own, answer.pieces)}” is far outside the values in this key${extent}. Check the number and its unit.`;
}

/** Why a question does not apply, to follow "since"; null if it does apply.
 * @param {Key} key @param {Search} search @param {Settled} settled @param {number} question */
export function whyInapplicable(key, { answers }, settled, question) {
  const blocker = settled.blocker(question);
  if (blocker === undefined) return null;
  const own = key.questions[blocker];
  const said = answers.filter((answer) => answer.question === blocker && answer.pieces);
  return `you answered ${said.map(({ pieces }) => `“${phrase(own, pieces)}”`).join(" and ")} to “${own.wording}”`;
}

/** @param {Key} key @param {number} question @param {number} candidate */
export function expectation(key, question, candidate) {
  return plainly(expectedOf(key, question, candidate));
}
