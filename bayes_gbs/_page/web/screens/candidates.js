// Where the search stands: the leading candidates, and all of them.

import { bar, button, el, quote } from "./dom.js";
import { openGroup, openPortrait } from "./portrait.js";
import { rankedRow, rankedTargets } from "./ranking.js";
import { openSheet, searchable } from "./sheet.js";
import { chance, counted, percent } from "./words.js";

/** @import { App } from "../app.js" */
/** @import { Ranked } from "./ranking.js" */

const N_LEADERS = 6;

/** @param {App} app @param {Ranked} ranked */
function targetRow(app, ranked) {
  return rankedRow(app, ranked, (members) =>
    members.length > 1 ? openGroup(app, ranked.name, members) : openPortrait(app, members[0]),
  );
}

/** @param {App} app */
function outsiderRow({ key, belief }) {
  const row = el("div.row", el("span.name", "None of these"), chance(belief.outside), bar(belief.outside));
  return key.model.outsider && el("li.outsider", row);
}

/** @param {App} app */
export function candidatesPanel(app) {
  const ranked = rankedTargets(app);
  const leaders = ranked.slice(0, N_LEADERS).filter((own) => own.probability > 0);
  const others = ranked.slice(leaders.length);
  const rest = others.reduce((total, own) => total + own.probability, 0);
  return el(
    "section.panel.candidates",
    { "aria-labelledby": "leading" },
    el("h2", { id: "leading" }, app.key.groups ? "Leading groups" : "Leading candidates"),
    el(
      "ol.rows",
      ...leaders.map((own) => targetRow(app, own)),
      others.length > 0 &&
        el(
          "li.others",
          button(
            "button.row",
            () => openCandidates(app),
            el("span.name", counted(others.length, "other")),
            chance(rest),
            bar(rest),
          ),
        ),
      outsiderRow(app),
    ),
  );
}

/** On a phone the panel lies below the question, so this shows each answer's effect above it. @param {App} app */
export function leadersStrip(app) {
  const { outside } = app.belief;
  const all = [...rankedTargets(app), { name: "none of these", probability: outside }];
  const leaders = all.sort((a, b) => b.probability - a.probability).slice(0, 3);
  const cells = leaders.map(({ name, probability }) => el("span", quote(name), chance(probability), bar(probability)));
  const hasBegun = app.search.answers.some((own) => own.pieces);
  const invitation = el("span.start", `${counted(app.key.candidates.length, "candidate")}. Answer what you can see.`);
  return (
    app.question !== null &&
    button(
      "button.strip",
      () => openCandidates(app),
      ...(hasBegun ? [el("span.unseen", "Leading: "), ...cells] : [invitation]),
    )
  );
}

/** For a screen reader, after each change. @param {App} app */
export function standing(app) {
  const [{ name, probability }] = rankedTargets(app);
  const outside = app.key.model.outsider ? ` None of these, ${percent(app.belief.outside)}.` : "";
  return probability > 0 ? `Leading: ${name}, ${percent(probability)}.${outside}` : "No candidate fits.";
}

/** A group is found by its members too, and a candidate by its texts, such as a common name. @param {App} app */
export function openCandidates(app) {
  const { groups, candidates } = app.key;
  const textOf = (/** @type {Ranked} */ { name, members }) =>
    [name, ...members().map((own) => [candidates[own].name, ...candidates[own].texts.map(([, text]) => text)])].join();
  const list = searchable("Find a candidate", el("ol.rows"), rankedTargets(app), textOf, (own) => targetRow(app, own));
  openSheet(groups ? "Groups of candidates" : "Candidates", list);
}
