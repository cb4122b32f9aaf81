// Reads the rows that src/write/page/embedded_rows.c wrote.

/**
 * @typedef {object} Row
 * @property {Float64Array} start
 * @property {Float64Array} end
 * @property {Uint32Array} shape
 * @property {Uint32Array} count
 * @property {Float64Array} extra A merged piece's busy time; else its correlation id.
 */

/** @param {string} encoded */
export function decodeRows(encoded) {
  const bytes = atob(encoded);
  let at = 0;
  const take = () => {
    let value = 0;
    for (let scale = 1, byte = 128; byte >= 128; scale *= 128) {
      byte = bytes.charCodeAt(at++);
      value += (byte & 127) * scale;
    }
    return value % 2 ? -(value + 1) / 2 : value / 2;
  };
  /** @type {Row[]} */
  const rows = [];
  while (at < bytes.length) {
    const length = take();
    const row = {
      start: new Float64Array(length),
      end: new Float64Array(length),
      shape: new Uint32Array(length),
      count: new Uint32Array(length),
      extra: new Float64Array(length),
    };
    for (let i = 0, end = 0, correlation = 0; i < length; i++) {
      row.start[i] = end + take();
      row.end[i] = end = row.start[i] + take();
      const tagged = take();
      row.shape[i] = Math.floor(tagged / 2);
      row.count[i] = tagged % 2 ? take() : 1;
      row.extra[i] = tagged % 2 ? take() : (correlation += take());
    }
    rows.push(row);
  }
  return rows;
}
