// The question in hand, and the ways to answer it.

import { settledBy } from "../engine/belief.js";
import { togetherIn } from "../engine/likelihood.js";
import { undoButton } from "./answers.js";
import { button, el, input, prose, quote } from "./dom.js";
import { verdictOf } from "./ending.js";
import { gallery, image, openHelp, withOffer } from "./gallery.js";
import { measurement } from "./measurement.js";
import { openQuestions } from "./questions.js";
import { whyInapplicable } from "./remarks.js";
import { searchable } from "./sheet.js";
import { plainly } from "./words.js";

/** @import { App } from "../app.js" */
/** @import { Piece } from "../engine/types.js" */

/** Up to the first, plain options fit on a phone's screen. Past the second they can be searched. */
const FEW_OPTIONS = 8;
const MANY_OPTIONS = 16;
/** In characters: an option's help always fits its button up to the first, and a question's is folded past the second. */
const SHORT_HELP = 40;
const LONG_HELP = 400;

/** @param {App} app @param {number} question */
export function questionCard(app, question) {
  const { wording, help, options, measure } = app.key.questions[question];
  const { chosen, search, belief } = app;
  const replaces = chosen?.replaces ?? null;
  const earlier = replaces === null ? [] : (search.answers[replaces].pieces ?? []);
  const step = `Question ${search.answers.length + 1} · ${chosen ? "your choice" : "the best one to ask"}`;
  const isLong = help.text.length > LONG_HELP;
  const answering = el(
    "div.answering",
    gallery(app, help.pictures, wording),
    measure && measurement(app, question, earlier),
    options.length > 0 && choices(app, question, earlier),
  );
  const inapplicable = whyInapplicable(app.key, search, settledBy(app.key.model, search), question);
  const pictures = options.flatMap((own) => own.help.pictures.slice(0, 1));
  return el(
    "section.card.question",
    { "aria-labelledby": "now" },
    search.goesOn &&
      belief.reason !== null &&
      el(
        "p.aside-note.so-far",
        el("span", "So far: ", quote(verdictOf(app))),
        button("button.plain", () => app.change({ goesOn: false }), "See the result"),
      ),
    el("p.eyebrow", replaces === null ? step : `Changing answer ${replaces + 1}`),
    heading(wording),
    inapplicable && el("p.warning", `This question does not apply, since ${inapplicable}.`),
    isLong ? el("details", el("summary", "Help with this question"), prose(help.text)) : prose(help.text),
    withOffer(app, answering, pictures),
    el(
      "div.actions",
      button("button.plain", () => app.answer(question, null), "Skip"),
      button("button.plain", () => openQuestions(app), "Ask another"),
      chosen ? button("button.link.aside", () => app.choose(null), "Cancel") : undoButton(app),
    ),
  );
}

/** It begins with a capital, unless that would change a word such as "pH". @param {string} wording */
function heading(wording) {
  return el(/^\p{Ll}{2}/u.test(wording) ? "h2.sentence" : "h2", { id: "now", tabindex: -1, dir: "auto" }, wording);
}

/** One tap answers, unless several are being chosen. @param {App} app @param {number} question @param {Piece[]} earlier */
function choices(app, question, earlier) {
  const { options, measure } = app.key.questions[question];
  const standsAlone = (/** @type {number} */ option) => Boolean(togetherIn(app.key.model.columns[question], [option]));
  const picked = new Set(earlier.filter((piece) => typeof piece === "number"));
  const several = input({ type: "checkbox" });
  several.checked = picked.size > 1;
  const problem = el("p.problem", { role: "alert" });
  const confirm = button("button.primary", () => {
    const pieces = [...picked].sort((a, b) => a - b);
    if (pieces.length) app.answer(question, pieces);
    else problem.textContent = "Choose at least one, or skip the question.";
  });
  confirm.textContent = "It is one of these";
  const confirming = el("div.confirming", problem, confirm);
  const items = options.map(({ name, help }, option) => {
    const choice = button(
      "button.option",
      () => {
        if (!several.checked) return app.answer(question, [option]);
        if (!picked.delete(option)) picked.add(option);
        mark();
      },
      help.pictures.length > 0 && image(app, help.pictures[0], ""),
      el("span.name", { dir: "auto" }, plainly(name)),
      help.text && el("span.note", { dir: "auto" }, help.text),
    );
    const more = button("button.more", () => openHelp(app, plainly(name), help), { "aria-label": `More on ${name}` });
    return el("li", choice, (help.pictures.length > 0 || help.text.length > SHORT_HELP) && more);
  });
  function mark() {
    items.forEach((item, option) => {
      const choice = item.children[0];
      const isBarred = several.checked && standsAlone(option);
      if (isBarred) picked.delete(option);
      choice.toggleAttribute("disabled", isBarred);
      choice.classList.toggle("picked", picked.has(option));
      choice.ariaPressed = several.checked ? `${picked.has(option)}` : null;
    });
    confirming.hidden = !several.checked;
    problem.textContent = "";
  }
  several.addEventListener("change", mark);
  mark();
  const isWordy = options.some(({ name, help }) => name.length > 24 || help.text.length > SHORT_HELP);
  const list = el(isWordy ? "ul.options.wordy" : "ul.options", { "aria-labelledby": "now" }, ...items);
  const words = options.flatMap(({ name }) => plainly(name).split(/[\s-]/));
  list.style.setProperty("--longest-word", `${Math.max(...words.map((word) => word.length))}ch`);
  const textOf = (/** @type {HTMLElement} */ item) => item.children[0].textContent;
  const toggle =
    (options.length > 2 || several.checked) && !measure && el("label.toggle", several, "Not sure? Choose several");
  const isTall = options.length > FEW_OPTIONS || isWordy || options.some(({ help }) => help.pictures.length);
  return el(
    "div.choices",
    isTall && toggle,
    options.length > MANY_OPTIONS ? searchable("Find an answer", list, items, textOf, (item) => item) : list,
    !isTall && toggle,
    confirming,
  );
}
