// All that has been told, each part of which can be changed or taken back.

import { settledBy } from "../engine/belief.js";
import { button, el, quote } from "./dom.js";
import { phrase } from "./words.js";

/** @import { App } from "../app.js" */

/** @param {App} app */
export function undoButton(app) {
  return app.past.length > 0 && button("button.link.aside", () => app.undo(), "Undo");
}

/** @param {App} app */
export function answersPanel(app) {
  const { key, search } = app;
  const settled = settledBy(key.model, search);
  const action = (/** @type {string} */ verb, /** @type {string} */ subject, /** @type {() => void} */ act) =>
    button("button.link", act, { "aria-label": `${verb}: ${subject}` }, verb);
  const answers = search.answers.map(({ question, pieces }, place) => {
    const own = key.questions[question];
    const isReal = pieces?.some((piece) => piece !== key.model.columns[question].inapplicable);
    const blocker = isReal ? settled.blocker(question) : undefined;
    return el(
      "li",
      el(
        "div",
        el("span.note", quote(own.wording)),
        el(pieces ? "span.said" : "span.said.skipped", quote(phrase(own, pieces))),
        blocker !== undefined &&
          el(
            "span.problem",
            "This should not apply, by your answer to ",
            quote(`“${key.questions[blocker].wording}”.`),
          ),
      ),
      action("Change", own.wording, () => app.choose(question, place)),
      action("Remove", own.wording, () => app.remove(place)),
    );
  });
  const ruledOut = search.out.map((candidate) => {
    const { name } = key.candidates[candidate];
    const said = el("div", el("span.note", "Ruled out"), el("span.said", quote(name)));
    return el(
      "li",
      said,
      action("Bring back", name, () => app.bringBack([candidate])),
    );
  });
  return (
    answers.length + ruledOut.length > 0 &&
    el(
      "section.panel.answers",
      { "aria-labelledby": "answers" },
      el(
        "div.panel-head",
        el("h2", { id: "answers" }, "Your answers"),
        app.question !== null && button("button.link", () => app.restart(), "Start again"),
      ),
      el("ol", ...answers, ...ruledOut),
    )
  );
}
