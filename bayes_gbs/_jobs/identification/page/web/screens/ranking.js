// Candidates in order, the likeliest first, and as rows.

import { membersOf } from "../engine/belief.js";
import { bar, button, el } from "./dom.js";
import { image } from "./gallery.js";
import { searchable } from "./sheet.js";
import { chance, someOf } from "./words.js";

/** @import { App } from "../app.js" */
/** @import { Key } from "../engine/types.js" */
/** @typedef {{name: string, probability: number, members: number[]}} Ranked */

/** Candidates by their target, which is a group or else all that no question tells apart.
 * @param {Key} key @param {Iterable<number>} candidates */
export function byTarget({ model }, candidates) {
  /** @type {Map<number, number[]>} */
  const pools = new Map();
  for (const candidate of candidates) {
    const target = model.forest ? candidate : model.targetOf[candidate];
    if (!pools.get(target)?.push(candidate)) pools.set(target, [candidate]);
  }
  return pools;
}

/** @param {Key} key @param {number[]} members */
export function namesOf(key, members) {
  return someOf(members.map((own) => key.candidates[own].name));
}

/** Those that differ only by rounding stay in the order given, which is the key's.
 * @param {Key} key @param {Ranked[]} rows */
function inOrder({ model }, rows) {
  let top = Infinity;
  const levels = rows
    .map((row, place) => ({ row, place }))
    .sort((a, b) => b.row.probability - a.row.probability)
    .map((own) => {
      if (own.row.probability < top * (1 - model.rules.tie)) top = own.row.probability;
      return { ...own, top };
    });
  return levels.sort((a, b) => b.top - a.top || a.place - b.place).map((own) => own.row);
}

/** @param {App} app @param {number[]} members @returns {Ranked} */
function pooled({ key, belief }, members, name = namesOf(key, members)) {
  return { name, members, probability: members.reduce((total, own) => total + belief.candidates[own], 0) };
}

/** @param {App} app @param {number} candidate */
function isPossible({ key, search }, candidate) {
  return key.model.prior[candidate] > 0 && !search.out.includes(candidate);
}

/** One row for each. @param {App} app @param {number[]} candidates */
export function rankedSingly(app, candidates) {
  return inOrder(
    app.key,
    candidates.map((own) => pooled(app, [own])),
  );
}

/** Those that no question tells apart share a row, but for any that is ruled out.
 * @param {App} app @param {number[]} candidates */
export function rankedCandidates(app, candidates) {
  if (app.key.groups) return rankedSingly(app, candidates);
  const rows = [...byTarget(app.key, candidates).values()].flatMap((members) => [
    members.filter((own) => isPossible(app, own)),
    ...members.filter((own) => !isPossible(app, own)).map((own) => [own]),
  ]);
  return inOrder(
    app.key,
    rows.filter((members) => members.length).map((members) => pooled(app, members)),
  );
}

/** Groups, if the key is to find those, and otherwise candidates. @param {App} app */
export function rankedTargets(app) {
  const { key } = app;
  const { groups } = key;
  if (!groups) return rankedCandidates(app, [...key.candidates.keys()]);
  const pools = [...byTarget(key, key.candidates.keys())];
  return inOrder(
    key,
    pools.map(([target, members]) => pooled(app, members, groups[target])),
  );
}

/** The likeliest target, with the member that answers are held against; null if all are impossible. @param {App} app */
export function leaderOf(app) {
  const { key, belief } = app;
  if (belief.leader === null) return null;
  const members = membersOf(key.model, belief.leader).filter((own) => key.groups || isPossible(app, own));
  const [likeliest] = rankedSingly(app, members)[0].members;
  const leader = pooled(app, members, key.groups?.[belief.leader]);
  return { ...leader, likeliest, likeliestName: key.groups ? key.candidates[likeliest].name : leader.name };
}

/** Whether "none of these" is likelier than any target. @param {App} app */
export function outsiderLeads({ key, belief: { leader, outside, targets } }) {
  return leader === null || outside * (1 - key.model.rules.tie) > targets[leader];
}

/** @param {App} app @param {Ranked} ranked @param {(ranked: Ranked) => void} open */
export function rankedRow(app, ranked, open) {
  const { members } = ranked;
  const picture = app.key.candidates[members[0]].help.pictures.find((own) => app.embedded[own.place]);
  const isOut = members.every((own) => app.search.out.includes(own));
  return el(
    "li",
    button(
      members.length > 1 && !app.key.groups ? "button.row.pooled" : "button.row",
      () => open(ranked),
      picture && members.length === 1 && image(app, picture, ""),
      el("span.name", { dir: "auto" }, ranked.name),
      isOut ? el("span.note", "ruled out") : chance(ranked.probability),
      bar(ranked.probability),
    ),
  );
}

/** A row is found by its members too, and by their texts, such as a common name.
 * @param {App} app @param {string} label @param {Ranked[]} rows @param {(ranked: Ranked) => void} open */
export function rankedList(app, label, rows, open) {
  const { candidates } = app.key;
  const textOf = (/** @type {Ranked} */ { name, members }) =>
    [name, ...members.map((own) => [candidates[own].name, ...candidates[own].texts.map(([, text]) => text)])].join();
  return searchable(label, el("ol.rows"), rows, textOf, (own) => rankedRow(app, own, open));
}
