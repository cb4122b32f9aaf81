// Each operator's rate against its arithmetic per byte, under the GPU's limits.
import { box, button, drawing, element, fill, note, section } from "../lib/dom.js";
import { formatNumber, formatShare, formatTime } from "../lib/format.js";
import { paintKind, kindTitle } from "../lib/kinds.js";
import { childrenOf, growOrigins } from "../lib/origin_tree.js";
import { logScale, placeAt } from "../lib/plot.js";
import { cellOf } from "../lib/table.js";
import { shortShapes } from "./tree.js";

const MOST_POINTS = 150;

/** @param {Analysis} analysis */
function rooflinePoints({ tables: { roofline_sum: table }, origins }) {
  const operators = childrenOf(growOrigins(origins, { phases: false, modules: false }));
  return table.rows.map((row) => {
    const [time, share, work, bytes, rate, ofPeak] = ["Total Time", "Time (%)", "GFLOP", "MB",
      "TFLOP/s", "Of Peak (%)"].map((title) => Number(cellOf(table, row, title)));
    const [name, shapes, types, bound] = ["Operator", "Shapes", "Types", "Bound"]
      .map((title) => String(cellOf(table, row, title) || ""));
    return { time, share, rate, ofPeak, name, shapes, types, bound, intensity: work * 1e3 / bytes };
  }).filter(({ rate, intensity, share }) => rate * intensity * share > 0 && intensity < Infinity)
    .slice(0, MOST_POINTS).map((point) => ({ ...point, node: operators.find((node) =>
      node.name === point.name && node.detail === point.shapes && node.types === point.types) }));
}

/** @param {ReturnType<typeof logScale>} x @param {ReturnType<typeof logScale>} y
 * @param {Origins["peaks"]} peaks */
function rooflineFrame(x, y, { memory, fp16, fp32 }) {
  /** @param {string} classes @param {number[][]} corners */
  const line = (classes, ...corners) => drawing("polyline", { class: classes,
    points: corners.map(([a, b]) => `${x.place(a)},${100 - y.place(b)}`).join(" ") });
  const [left, right] = [x.ticks[0], x.ticks[x.ticks.length - 1]];
  const [bottom, top] = [y.ticks[0], y.ticks[y.ticks.length - 1]];
  const roofs = [{ rate: fp16, title: "16-bit" }, { rate: fp32, title: "fp32" }]
    .filter(({ rate }) => rate > 0 && memory > 0);
  const tick = (/** @type {number} */ value) => String(Number(value.toPrecision(1)));
  return [
    drawing("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" },
      ...x.ticks.map((at) => line("grid", [at, bottom], [at, top])),
      ...y.ticks.map((at) => line("grid", [left, at], [right, at])),
      ...roofs.map(({ rate }, at) => line(at > 0 ? "roof lower" : "roof",
        [left, left * memory / 1e3], [rate * 1e3 / memory, rate], [right, rate]))),
    ...x.ticks.map((at) => placeAt(box("tick across", tick(at)), x.place(at), 0)),
    ...y.ticks.map((at) => placeAt(box("tick up", tick(at)), 0, y.place(at))),
    ...roofs.map(({ rate, title }) => placeAt(
      box("tick of-roof", `${title} peak: ${formatNumber(rate)}`), 100, y.place(rate))),
  ];
}

/** @param {Analysis} analysis @param {import("./tree.js").OriginTree} tree
 * @param {Guide | null} guide */
export function rooflineSection(analysis, tree, guide) {
  const points = rooflinePoints(analysis);
  if (points.length === 0) return null;
  const { peaks } = analysis.origins;
  const roofs = peaks.memory > 0 ? [peaks.fp16, peaks.fp32].filter(Boolean) : [];
  const x = logScale([...points.map((point) => point.intensity),
    ...roofs.map((rate) => rate * 1e3 / peaks.memory)]);
  const y = logScale([...points.map((point) => point.rate), ...roofs]);
  const details = box("roofline-details");
  /** @param {typeof points[0]} point */
  const describe = ({ name, shapes, time, rate, ofPeak, bound }) =>
    `${name} ${shortShapes(shapes)}: ${formatTime(time)}, ${Number(rate.toPrecision(3))} TFLOP/s` +
    (ofPeak > 0 ? `, ${ofPeak.toFixed(1)}% of its ${bound} limit` : "");
  /** @param {typeof points[0]} point */
  const choose = (point) => {
    const { name, shapes, types, node } = point;
    marks.forEach((mark, at) => mark.setAttribute("aria-pressed", String(points[at] === point)));
    fill(details, box("strong", describe(point)), !!node &&
      button({ class: "link" }, () => tree.reveal(name, shapes, types), "Show in the tree"),
    !!node && guide &&
      button({ class: "link" }, () => guide.showName(node.kernel), "Show in the timeline"));
  };
  const kindOf = (/** @type {typeof points[0]} */ { node }) => (node ? node.kind : "other");
  const marks = points.map((point) => {
    const title = describe(point);
    const mark = button({ class: "point", title, "aria-label": title }, () => choose(point));
    mark.style.width = mark.style.height = `${7 + 30 * Math.sqrt(point.time / points[0].time)}px`;
    return placeAt(paintKind(mark, kindOf(point)), x.place(point.intensity), y.place(point.rate));
  });
  choose(points[0]);
  const drawn = Math.min(points.reduce((sum, point) => sum + point.share, 0) / 100, 1);
  return section("roofline", "Roofline",
    element("p", { class: "muted" }, "Each point is an operator with its shapes; a larger one " +
      "took longer. The further it lies below the line, the more room it has. Under the slope, " +
      "memory is the limit."),
    box("axis-title", "TFLOP/s"), box("plot", ...rooflineFrame(x, y, peaks), ...marks),
    box("axis-title across", "FLOPs for each byte moved"),
    box("legend", ...[...new Set(points.map(kindOf))].map((kind) =>
      box("key", paintKind(box("swatch"), kind), kindTitle(kind)))),
    details,
    note(`these operators take ${formatShare(drawn)} of GPU time. The rest are tiny, do no ` +
      "arithmetic, or have no known count; `warpline stats -r roofline_sum` lists all"),
    roofs.length === 0 && note("the GPU's peak rates are not known; give them with `--gpu-peaks`"));
}
