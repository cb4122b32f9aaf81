// What the charts with two axes share.

/** Whole powers of ten around the values, and where a value lies between them, in percent.
 * @param {number[]} values */
export function logScale(values) {
  const low = Math.floor(Math.log10(Math.min(...values) / 1.3));
  const high = Math.ceil(Math.log10(Math.max(...values) * 1.3));
  return { ticks: Array.from({ length: high - low + 1 }, (_, at) => 10 ** (low + at)),
    place: (/** @type {number} */ value) => (Math.log10(value) - low) / (high - low) * 100 };
}

/** @template {HTMLElement} Made @param {Made} made @param {number} x @param {number} y */
export function placeAt(made, x, y) {
  Object.assign(made.style, { left: `${x}%`, bottom: `${y}%` });
  return made;
}
