// How a candidate stands to an answer, and to another candidate.

import { allowedBy, entryOf, responseTo } from "./likelihood.js";

/** @import { Answer, Key } from "./types.js" */

/** A candidate's entry in words; empty if it is not recorded. @param {Key} key @param {number} question
 * @param {number} candidate */
export function expectedOf({ questions }, question, candidate) {
  return questions[question].expected[questions[question].expectedOf[candidate]];
}

/** @param {Key} key @param {Answer} answer @param {number} candidate */
export function judged(key, { question, pieces }, candidate) {
  if (!pieces || !expectedOf(key, question, candidate)) return "unknown";
  const column = key.model.columns[question];
  return responseTo(column, pieces).fits[entryOf(column, candidate)] ? "match" : "conflict";
}

/** Whether a measurement lies far outside all that the key records. @param {Key} key @param {Answer} answer */
export function isFar({ model, questions }, { question, pieces }) {
  const { scale } = model.columns[question];
  if (!scale || !questions[question].expected.some((own) => /\d/.test(own))) return false;
  const [least, most] = scale.vicinity;
  return Boolean(pieces?.some((piece) => Array.isArray(piece) && (piece[1] < least || piece[0] > most)));
}

/** Whether two share no answer to a question, share some, or are alike; "unknown" if either is not recorded.
 * @param {Key} key @param {number} question @param {number[]} pair */
export function contrasted(key, question, pair) {
  const said = pair.map((candidate) => expectedOf(key, question, candidate));
  if (said.includes("")) return "unknown";
  const [first, second] = pair.map((candidate) => allowedBy(key.model, question, candidate));
  if (!first.some((own, outcome) => own && second[outcome])) return "apart";
  return said[0] === said[1] ? "alike" : "overlapping";
}
