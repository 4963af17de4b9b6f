// A measurement as a person types it.

const NUMBER = String.raw`[-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d+)?`;
const NUMBER_OR_RANGE = new RegExp(String.raw`^(${NUMBER})(?:\s*(?:\.\.\.?|…|[-–—]|to)\s*(${NUMBER}))?$`, "i");
/** Past this, `bayes-gbs ask` would refuse the answer. */
const LARGEST = 1e50;

/** From low to high, or an error that says what to type. Either decimal mark will do.
 * @param {string} typed @param {string} unit @returns {[number, number]} */
export function spanIn(typed, unit) {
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
