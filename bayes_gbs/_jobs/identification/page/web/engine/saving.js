// A search as the end of a link, and as the file that `bayes-gbs ask` takes up.

import { leavesOne } from "./belief.js";
import { togetherIn } from "./likelihood.js";
import { limitOf, spanIn } from "./measuring.js";

/** @import { Column, Key, Piece, Question, Search } from "./types.js" */

/** @param {Question} question @param {Piece} piece */
function spelled(question, piece) {
  if (!Array.isArray(piece)) return question.options[piece].name;
  const limit = limitOf(piece);
  return limit ? limit.sign + limit.value : [...new Set(piece)].join("..");
}

/** A link goes by names, so that it still holds once the key has grown. @param {Key} key @param {Search} search */
export function fragmentOf({ questions, candidates }, { answers, out, goesOn }) {
  const listed = (/** @type {string[]} */ names) => names.map(encodeURIComponent).join(",");
  return [
    ...answers.map(({ question, pieces }) => {
      const said = (pieces ?? []).map((piece) => spelled(questions[question], piece));
      return `q.${listed([questions[question].name])}=${listed(said)}`;
    }),
    ...out.map((candidate) => `not=${listed([candidates[candidate].name])}`),
    ...(goesOn ? ["more=yes"] : []),
  ].join("&");
}

/** The search, and the parts that this key cannot take. @param {Key} key @param {string} fragment */
export function searchIn(key, fragment) {
  /** @type {Search} */
  const search = { answers: [], out: [], goesOn: false };
  /** @type {string[]} */
  const dropped = [];
  for (const part of fragment.split("&").filter((own) => own.includes("="))) {
    // URLSearchParams forgives a broken escape, but would take a typed + for a space.
    const decoded = (/** @type {string} */ text) =>
      new URLSearchParams(`=${text.replaceAll("+", "%2B")}`).get("") ?? "";
    const name = decoded(part.slice(0, part.indexOf("=")));
    const values = part.slice(part.indexOf("=") + 1).split(",");
    const said = values.filter(Boolean).map(decoded);
    if (!takes(key, search, name, said)) dropped.push(`${name.replace(/^q\./, "")}: ${said.join(" or ") || "skipped"}`);
  }
  return { search, dropped };
}

/** Adds one part of a link to a search, if it can.
 * @param {Key} key @param {Search} search @param {string} name @param {string[]} said */
function takes({ questions, candidates, model }, search, name, said) {
  if (name === "more") {
    search.goesOn = true;
    return true;
  }
  if (name === "not") {
    const candidate = candidates.findIndex((own) => said.length === 1 && own.name === said[0]);
    if (candidate < 0 || !leavesOne(model, [...search.out, candidate])) return false;
    search.out = [...new Set([...search.out, candidate])];
    return true;
  }
  const question = questions.findIndex((own) => `q.${own.name}` === name);
  if (question < 0 || (!model.repeatable && search.answers.some((own) => own.question === question))) return false;
  const pieces = [...new Set(said)].map((text) => pieceIn(questions[question], model.columns[question], text));
  if (!pieces.every((piece) => piece !== null) || pieces.filter(Array.isArray).length > 1) return false;
  if (pieces.length > 1 && togetherIn(model.columns[question], pieces)) return false;
  search.answers.push({ question, pieces: pieces.length ? pieces : null });
  return true;
}

/** @param {Question} question @param {Column} column @param {string} text @returns {Piece | null} */
function pieceIn({ options }, { scale }, text) {
  const option = options.findIndex((own) => own.name === text);
  if (option >= 0) return option;
  try {
    return scale && spanIn(text, "", scale.perUnit);
  } catch {
    return null;
  }
}

/** @param {Key} key @param {Search} search */
export function savedFile({ questions, model, saved, settings }, { answers, out }) {
  const history = answers.map(({ question, pieces }) => {
    const [first, ...others] = pieces ?? [];
    const isNumber = Array.isArray(first) && first[0] === first[1] && !others.length;
    const parts = pieces && togetherIn(model.columns[question], pieces)?.parts;
    const said = (parts ?? pieces)?.map((piece) => spelled(questions[question], piece)).join(parts ? "&" : "|") ?? null;
    const { name, saved: beside } = questions[question];
    return { query: name, answer: isNumber ? first[0] : said, ...beside };
  });
  const names = out.map((candidate) => settings.problem.names.hypotheses[candidate]);
  const changes = out.length ? { changes: [{ out: names, at: history.length }] } : {};
  return `${JSON.stringify({ ...saved, history, settings: { ...settings, ...changes } })}\n`;
}
