// Candidates as rows, the likeliest first.

import { membersOf } from "../engine/belief.js";
import { bar, button, el } from "./dom.js";
import { image } from "./gallery.js";
import { chance } from "./words.js";

/** @import { App } from "../app.js" */
/** @typedef {{name: string, probability: number, members: () => number[]}} Ranked */

/** @param {App} app @param {number[]} candidates @returns {Ranked[]} */
export function rankedCandidates({ key, belief }, candidates = [...key.candidates.keys()]) {
  return candidates
    .map((own) => ({ name: key.candidates[own].name, probability: belief.candidates[own], members: () => [own] }))
    .sort((a, b) => b.probability - a.probability);
}

/** Groups, if the key is to find those, and otherwise candidates. @param {App} app @returns {Ranked[]} */
export function rankedTargets(app) {
  const { groups, model } = app.key;
  return (
    groups
      ?.map((name, own) => ({ name, probability: app.belief.targets[own], members: () => membersOf(model, own) }))
      .sort((a, b) => b.probability - a.probability) ?? rankedCandidates(app)
  );
}

/** @param {App} app @param {Ranked} ranked @param {(members: number[]) => void} open */
export function rankedRow(app, ranked, open) {
  const members = ranked.members();
  const picture = app.key.candidates[members[0]].help.pictures.find((own) => app.embedded[own.place]);
  const isOut = members.every((own) => app.search.out.includes(own));
  return el(
    "li",
    button(
      "button.row",
      () => open(members),
      picture && members.length === 1 && image(app, picture, ""),
      el("span.name", { dir: "auto" }, ranked.name),
      isOut ? el("span.note", "ruled out") : chance(ranked.probability),
      bar(ranked.probability),
    ),
  );
}
