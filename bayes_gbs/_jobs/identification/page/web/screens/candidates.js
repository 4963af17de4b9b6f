// Where the search stands: the leading candidates, and all of them.

import { bar, button, el, quote } from "./dom.js";
import { openRanked } from "./portrait.js";
import { outsiderLeads, rankedList, rankedRow, rankedTargets } from "./ranking.js";
import { openSheet } from "./sheet.js";
import { chance, counted, percent } from "./words.js";

/** @import { App } from "../app.js" */

const N_LEADERS = 6;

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
  const nOthers = app.key.groups ? others.length : others.flatMap((own) => own.members).length;
  const rest = others.reduce((total, own) => total + own.probability, 0);
  return el(
    "section.panel.candidates",
    { "aria-labelledby": "leading" },
    el("h2", { id: "leading" }, app.key.groups ? "Leading groups" : "Leading candidates"),
    el(
      "ol.rows",
      ...leaders.map((own) => rankedRow(app, own, () => openRanked(app, own))),
      others.length > 0 &&
        el(
          "li.others",
          button(
            "button.row",
            () => openCandidates(app),
            el("span.name", counted(nOthers, "other")),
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
  const ranked = rankedTargets(app).slice(0, 3);
  const ahead = ranked.filter((own) => own.probability >= outside * (1 - app.key.model.rules.tie));
  const leaders = [...ahead, { name: "none of these", probability: outside }, ...ranked.slice(ahead.length)].slice(
    0,
    3,
  );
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
  if (app.belief.leader === null) return "No candidate fits.";
  const [leader, outside] = [`${name}, ${percent(probability)}.`, `None of these, ${percent(app.belief.outside)}.`];
  if (outsiderLeads(app)) return `Leading: ${outside} Nearest: ${leader}`;
  return app.key.model.outsider ? `Leading: ${leader} ${outside}` : `Leading: ${leader}`;
}

/** @param {App} app */
export function openCandidates(app) {
  const list = rankedList(app, "Find a candidate", rankedTargets(app), (own) => openRanked(app, own));
  openSheet(app.key.groups ? "Groups of candidates" : "Candidates", list);
}
