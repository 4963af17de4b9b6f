// What a person should know before going on, above the question or the result.

import { button, el } from "./dom.js";
import { farRemark } from "./remarks.js";

/** @import { App } from "../app.js" */

/** @param {App} app */
export function notices(app) {
  return [sharedNotice(app), droppedNotice(app), farNotice(app)];
}

/** @param {App} app */
function sharedNotice(app) {
  if (!app.isShared) return null;
  return el(
    "p.aside-note.shared",
    el("span", "This is a shared search. Your own is kept."),
    button("button.plain", () => app.returnToOwn(), "Back to mine"),
  );
}

/** @param {App} app */
function droppedNotice({ dropped }) {
  const said = `This key cannot take part of that search, which is left out: ${dropped.join("; ")}.`;
  return dropped.length > 0 && el("p.notice", { role: "alert" }, said);
}

/** On a phone the list of answers is out of sight, so the remark on the newest comes here too. @param {App} app */
function farNotice(app) {
  const { newest, chosen, search } = app;
  const remark = newest !== null && !chosen && farRemark(app.key, search.answers[newest]);
  return (
    remark &&
    el(
      "p.aside-note.far",
      el("span", { role: "alert" }, remark),
      button("button.plain", () => app.choose(search.answers[newest].question, newest), "Change it"),
    )
  );
}
