// Each step's time, as a chart.
import { box, button, element, section } from "../lib/dom.js";
import { counted, formatTime } from "../lib/format.js";

/** @param {Run} run @param {Steps} steps @param {Guide | null} guide */
export function stepsSection(run, steps, guide) {
  if (steps.count < 2) return null;
  // One huge step must not flatten the rest: it is drawn cut off.
  const ceiling = Math.min(Math.max(...steps.bars.map((it) => it.duration)), steps.median * 4) || 1;
  const percent = (/** @type {number} */ share) => `${Math.min(share, 1) * 100}%`;
  const bars = steps.bars.map(({ number, start, duration, busy }) => {
    const title = `Step ${number}: ${formatTime(duration)}, GPU busy for ${formatTime(busy)}`;
    const inner = box("compute");
    const classes = duration > ceiling ? "step idle cut" : "step idle";
    // The table of steps serves the keyboard, which would need hundreds of stops here.
    const show = () => guide && guide.showSpan({ start, end: start + duration });
    const made = button({ class: classes, title, "aria-label": title, tabindex: -1 }, show, inner);
    made.style.height = percent(duration / ceiling);
    inner.style.height = percent(busy / Math.min(duration, ceiling));
    return made;
  });
  const median = box("median", element("span", {}, `median ${formatTime(steps.median)}`));
  median.style.bottom = percent(steps.median / ceiling);
  const origin = steps.range ? `the range '${steps.range.replace(/^:/, "")}'`
    : "the repeating sequence of kernels";
  const slowest = Math.max(...steps.bars.map((it) => it.duration));
  return section("steps", "Steps",
    element("p", { class: "muted" }, counted(steps.count, "step"),
      run.processes > 1 && ` of ${steps.process}`,
      `, from ${origin}. The slowest took ${formatTime(slowest)}.`,
      steps.in_bar > 1 && ` Each bar is the slowest of ${steps.in_bar}.`),
    box("step-chart", ...bars, median),
    steps.bars.some((it) => it.busy > 0) && box("legend",
      box("key", box("swatch compute"), "GPU busy with the step's work"),
      box("key", box("swatch idle"), "The rest of the step")));
}
