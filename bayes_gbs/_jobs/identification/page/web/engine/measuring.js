// A measurement as a person types it.

/** @import { Span } from "./types.js" */

const NUMBER = String.raw`[-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d+)?`;
const NUMBER_OR_RANGE = new RegExp(String.raw`^(${NUMBER})(?:\s*(?:\.\.\.?|…|[-–—]|to)\s*(${NUMBER}))?$`, "i");
/** Past this, `bayes-gbs ask` would refuse the answer. */
const LARGEST = 1e50;
/** The far end of a span that has none, as in `_support/quantities.py`. */
const OPEN = 1e99;
/** A number this close to a whole step is on it, as in `keys/measurements.py`. */
const ON_STEP = 1e-3;
/** The words for each kind of limit. Without them, its number is left. */
const LIMITS = {
  ">=": /^(?:>=|≥|at least)| or (?:more|over)$|\+$/i,
  "<=": /^(?:<=|≤|at most|up to)| or (?:less|fewer|under)$/i,
  ">": /^(?:>|over|above|(?:more|greater) than)/i,
  "<": /^(?:<|under|below|(?:less|fewer) than)/i,
};

/** The span that a text means, or an error that says what to type. As in `NumericColumn.closed`, "over 5" starts at
 * the next step. @param {string} typed @param {string} unit @param {number} perUnit The steps in 1. @returns {Span} */
export function spanIn(typed, unit, perUnit) {
  const [sign, words] = Object.entries(LIMITS).find(([, own]) => own.test(typed.trim())) ?? [];
  const [low, high] = endsIn(words ? typed.trim().replace(words, "") : typed, unit);
  if (!sign) return [low, high];
  if (low !== high) throw new RangeError("A limit is one number, as in “more than 2.5”.");
  const isStrict = !sign.endsWith("=");
  const side = sign.startsWith(">") ? 1 : -1;
  const end = isStrict ? (side * (Math.floor(side * low * perUnit + ON_STEP) + 1)) / perUnit : low;
  /** @type {Span} */
  const span = side > 0 ? [end, OPEN] : [-OPEN, end];
  if (isStrict) span.beyond = low;
  return span;
}

/** The sign and the number of a span with an open end; null for any other. @param {Span} span */
export function limitOf(span) {
  const [low, high] = span;
  if (-OPEN < low && high < OPEN) return null;
  /** @type {keyof typeof LIMITS} */
  const sign = `${high < OPEN ? "<" : ">"}${span.beyond === undefined ? "=" : ""}`;
  return { sign, value: span.beyond ?? (high < OPEN ? high : low) };
}

/** From low to high. Either decimal mark will do. @param {string} typed @param {string} unit */
function endsIn(typed, unit) {
  let text = typed.trim();
  if (unit && text.endsWith(unit)) text = text.slice(0, -unit.length);
  text = text
    .normalize("NFKC")
    .replaceAll("−", "-")
    .trim()
    .replace(/(\d)\.\.\.?/, "$1 to ");
  const ends = NUMBER_OR_RANGE.exec(text)?.slice(1).filter(Boolean) ?? [];
  if (!ends.length) {
    throw new RangeError(`Type a number${unit ? ` in ${unit}` : ""}, such as 2.5, or a range, such as 2–3.`);
  }
  const unclear = ends.find((end) => /^[-+]?[1-9]\d{0,2},\d{3}$/.test(end));
  if (unclear) {
    const readings = `${unclear.replace(",", "")} or ${unclear.replace(",", ".")}`;
    throw new RangeError(`${unclear} could be ${readings}. Type one of those.`);
  }
  const numbers = ends.map((end) => Number(end.replace(",", ".")));
  if (!numbers.every((number) => Math.abs(number) < LARGEST)) throw new RangeError("That number is too large.");
  return [Math.min(...numbers), Math.max(...numbers)];
}
