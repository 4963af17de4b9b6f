// Taking a search elsewhere: as a link, a file, or on paper.

import { savedFile, searchIn } from "../engine/saving.js";
import { button, el, form, input, quote } from "./dom.js";
import { closeSheets, openSheet } from "./sheet.js";

/** @import { App } from "../app.js" */

const SAVED_AS = "search.json";

/** @param {App} app */
export function openShare(app) {
  const { command, table } = app.key.resuming;
  const isHosted = /^https?:$/.test(location.protocol);
  const contents = encodeURIComponent(savedFile(app.key, app.search));
  const onPaper = () => {
    closeSheets();
    print();
  };
  openSheet(
    "Share this search",
    el("h3", "As a link"),
    copying(app.link),
    !isHosted &&
      el("p.note", "This page is a file on your device. Whoever has their own copy can paste the link into it, here:"),
    pasting(app),
    el("h3", "As a file"),
    el("a.plain", { href: `data:application/json,${contents}`, download: SAVED_AS }, "Export the search"),
    el(
      "p.note",
      `Your browser saves ${SAVED_AS} in its Downloads folder. Move it to `,
      ...(table ? ["the folder that holds ", quote(table)] : ["the folder that you work in"]),
      ", and run this in a terminal there:",
    ),
    el("p", el("code", `${command} --state ${SAVED_AS}`)),
    el("p.note", "Or leave it where it is, and give its path and the name that it got:"),
    el("p", el("code", `${command} --state ~/Downloads/${SAVED_AS}`)),
    el("h3", "On paper"),
    button("button.plain", onPaper, "Print"),
  );
}

/** @param {string} link */
function copying(link) {
  const field = input({ type: "text", readonly: "", value: link });
  const outcome = el("p.note", { role: "status" });
  const copy = async () => {
    field.select();
    try {
      await navigator.clipboard.writeText(link);
      outcome.textContent = "Copied.";
    } catch {
      outcome.textContent = "The link is selected. This browser leaves it to you to copy.";
    }
  };
  const row = el(
    "div.inline",
    el("label.field", "Link to these answers", field),
    button("button.primary", copy, "Copy"),
  );
  return el("div", row, outcome);
}

/** @param {App} app */
function pasting(app) {
  const field = input({ type: "text", inputmode: "url" });
  const problem = el("p.problem", { role: "alert" });
  const open = () => {
    const fragment = /#(.*=.*)/.exec(field.value.replace(/\s/g, ""))?.[1];
    const { answers, out } = searchIn(app.key, fragment ?? "").search;
    if (!fragment) problem.textContent = "That holds no answers. Paste the whole link, with the part after its #.";
    else if (answers.length || out.length) app.follow(fragment);
    else problem.textContent = "None of its answers fit this key. It may be a link to another one.";
  };
  const row = el("div.inline", el("label.field", "Paste a link", field), el("button.plain", "Open"));
  return form("form", open, row, problem);
}
