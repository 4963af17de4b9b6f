// Builds elements. A string always becomes text, so nothing in a key can become markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | null>} Attributes */

/** @param {string} kind A tag with any classes, such as "p.note". @param {...(Child | Attributes)} parts */
export function el(kind, ...parts) {
  const [tag, ...classes] = kind.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  for (const part of parts) {
    if (!part) continue;
    if (typeof part === "string" || part instanceof Node) element.append(part);
    else for (const [name, value] of Object.entries(part)) if (value !== null) element.setAttribute(name, `${value}`);
  }
  return element;
}

/** @param {string} kind @param {() => void} act @param {...(Child | Attributes)} parts */
export function button(kind, act, ...parts) {
  const element = el(kind, { type: "button" }, ...parts);
  element.addEventListener("click", () => act());
  return element;
}

/** @param {Attributes} attributes */
export function input(attributes) {
  return /** @type {HTMLInputElement} */ (el("input", { autocomplete: "off", ...attributes }));
}

/** @param {string} kind @param {() => void} act @param {...Child} parts */
export function form(kind, act, ...parts) {
  const element = el(kind, ...parts);
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    act();
  });
  return element;
}

/** @param {Element} parent @param {...Child} children */
export function fill(parent, ...children) {
  parent.replaceChildren(...el("div", ...children).childNodes);
}

/** @param {string} selector */
export function found(selector) {
  return /** @type {HTMLElement} */ (document.querySelector(selector));
}

/** A key's own words, in whichever direction they run. @param {string} text */
export function quote(text) {
  return el("bdi", text);
}

/** Paragraphs of a key's text. @param {string} text */
export function prose(text) {
  return text !== "" && el("p.prose", { dir: "auto" }, text);
}

/** @param {number} share From 0 to 1. */
export function bar(share) {
  const element = el("span.bar", { "aria-hidden": true });
  element.style.setProperty("--share", `${100 * share}%`);
  return element;
}
