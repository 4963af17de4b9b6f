// Pictures. One that is not in the page has no address until the person asks for it.

import { button, el, prose } from "./dom.js";
import { openSheet } from "./sheet.js";
import { counted } from "./words.js";

/** @import { App } from "../app.js" */
/** @import { Help, Picture } from "../engine/types.js" */

/** Null for a file that proved to be no picture. @param {App} app @param {Picture} picture @param {string} alt */
export function image(app, { place }, alt) {
  const remote = app.key.remote[place];
  if (!remote) return app.embedded[place] ? el("img", { alt, src: app.embedded[place] }) : null;
  const element = el("img", { alt }, app.fetched.has(place) ? { src: remote } : { hidden: "", "data-place": place });
  element.addEventListener("error", () => element.replaceWith(el("span.note", "This picture could not be fetched.")));
  return element;
}

/** Each opens larger. @param {App} app @param {Picture[]} pictures @param {string} subject */
export function gallery(app, pictures, subject) {
  const figures = pictures.flatMap((picture) => {
    const small = image(app, picture, picture.caption || `Picture of ${subject}`);
    const caption = picture.caption && el("figcaption", { dir: "auto" }, picture.caption);
    const enlarge = button("button", () => openHelp(app, subject, { text: "", pictures: [picture] }), small);
    return small ? el("figure", enlarge, caption) : [];
  });
  return figures.length > 0 && el("div.gallery", ...figures);
}

/** Pictures at their full size, and the text that goes with them.
 * @param {App} app @param {string} subject @param {Help} help */
export function openHelp(app, subject, { text, pictures }) {
  const figures = pictures.map((own) =>
    el(
      "figure.large",
      image(app, own, own.caption || `Picture of ${subject}`),
      own.caption && el("figcaption", { dir: "auto" }, own.caption),
    ),
  );
  openSheet(subject, prose(text), withOffer(app, el("div", ...figures)));
}

/** An element, led by a button that fetches the remote pictures in it, if it has any. It names their hosts.
 * @param {App} app @param {HTMLElement} element @param {Picture[]} unlisted Those that it may come to show. */
export function withOffer(app, element, unlisted = []) {
  const waiting = () => [...element.querySelectorAll("img")].filter((own) => own.dataset.place);
  const places = new Set([
    ...waiting().map((own) => Number(own.dataset.place)),
    ...unlisted.map((own) => own.place).filter((place) => app.key.remote[place] && !app.fetched.has(place)),
  ]);
  if (!places.size) return element;
  const hosts = new Set([...places].map((place) => hostOf(app.key.remote[place] ?? "")));
  const offer = button(
    "button.plain.offer",
    () => {
      for (const place of places) app.fetched.add(place);
      for (const own of waiting()) {
        Object.assign(own, { src: app.key.remote[Number(own.dataset.place)], hidden: false });
        delete own.dataset.place;
      }
      offer.remove();
      element.tabIndex = -1;
      element.focus();
    },
    `Fetch ${counted(places.size, "picture")} from ${[...hosts].join(", ")}`,
  );
  element.prepend(offer);
  return element;
}

/** @param {string} address */
function hostOf(address) {
  return Object.assign(document.createElement("a"), { href: address }).hostname || "the web";
}
