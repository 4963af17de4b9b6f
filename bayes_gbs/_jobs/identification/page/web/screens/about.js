// Who made the key, on what terms, and what its probabilities rest on.

import { el, prose, quote } from "./dom.js";
import { openSheet } from "./sheet.js";
import { counted } from "./words.js";

/** @import { App } from "../app.js" */
/** @import { Key } from "../engine/types.js" */

/** @param {Key} key */
export function colophon({ about }) {
  return [about.credit && el("p", quote(about.credit)), about.licence && el("p", "Licence: ", quote(about.licence))];
}

/** @param {App} app */
export function openAbout({ key }) {
  const { about, candidates, questions } = key;
  openSheet(
    "About this key",
    el("h3", quote(about.title)),
    prose(about.description),
    el("p", `It has ${counted(candidates.length, "candidate")} and ${counted(questions.length, "question")}.`),
    ...colophon(key),
    el("h3", "How it works"),
    el(
      "p",
      "It asks the question whose answer should tell the most. Each answer shifts the probabilities, so a mistake can ",
      "be outweighed by later answers. Skip whatever you cannot see.",
    ),
    ...about.assumptions.map((own) => el("p", own)),
    el("h3", "Your answers stay with you"),
    el("p", "They are kept in this browser and sent nowhere. A picture on the web is fetched only when you ask."),
    el("p.note", "Made with bayes-gbs."),
  );
}
