// The chance of intervals of a measurement, from the curves that `keys/bins.py` describes.

/** @import { Curves, Numbers } from "./types.js" */

/**
 * Entries by outcomes: the intervals between `edges`, in steps, and then "n/a" if `width` leaves room for it.
 * @param {Curves} curves @param {Numbers | number[]} edges @param {number} width
 */
export function tabulated({ count, entries, bins, mixture }, edges, width) {
  const masses = new Float64Array(count * width);
  if (width >= edges.length) masses[count * width - 1] = 1;
  for (let bin = 0, outcome = 0; bin < bins.curve.length; bin++) {
    const low = bins.low[bin];
    const high = bins.high[bin];
    const tilt = bins.tilt[bin];
    const scale = bins.mass[bin] / (tilt ? Math.expm1(tilt) : 1);
    while (outcome > 0 && !(edges[outcome] <= low)) outcome--;
    for (; outcome + 1 < edges.length && edges[outcome] < high; outcome++) {
      const start = Math.max(edges[outcome], low);
      const part = (Math.min(edges[outcome + 1], high) - start) / (high - low);
      if (part <= 0) continue;
      const share = tilt ? Math.exp((tilt * (start - low)) / (high - low)) * Math.expm1(tilt * part) : part;
      masses[bins.curve[bin] * width + outcome] += scale * share;
    }
  }
  const chances = new Float64Array(entries * width);
  const relatives = new Float64Array(entries * width);
  const fits = new Uint8Array(entries * width);
  for (let part = 0; part < mixture.entry.length; part++) {
    const from = mixture.curve[part] * width;
    const to = mixture.entry[part] * width;
    const share = mixture.share[part];
    const relative = mixture.relative[part];
    for (let at = 0; at < width; at++) {
      chances[to + at] += share * masses[from + at];
      relatives[to + at] += relative * masses[from + at];
    }
    if (mixture.fits[part]) for (let at = 0; at < width; at++) if (masses[from + at] > 0) fits[to + at] = 1;
  }
  return { chances, relatives, fits };
}
