// The first screen: where the time went, and what to fix.
import { bar, box, button, element, note, section, sentence } from "../lib/dom.js";
import { counted, formatNumber, formatShare, formatTime } from "../lib/format.js";
import { shortName } from "../lib/names.js";
import { cellOf } from "../lib/table.js";
import { breakdownLegend, stackedBar } from "./breakdown.js";
import { card } from "./header.js";

const LEADERS = 5;
const FIRST_FINDINGS = 3;

/** @param {Run} run */
export function eventCount(run) {
  return Object.values(run.events).reduce((sum, count) => sum + count, 0);
}

/** @param {Run} run @param {Analysis} analysis */
function headline(run, { breakdown, steps }) {
  const { gpus, compute, communication, overlap, copy, idle } = breakdown;
  const whole = compute + communication - overlap + copy + idle;
  const ranges = run.events.nvtx_pushpop + run.events.nvtx_startend;
  const ofGpus = gpus > 1 ? `mean of ${formatNumber(gpus)} GPUs` : "";
  return box("cards",
    card("Recorded", formatTime(run.end - run.start), counted(eventCount(run), "event")),
    whole > 0 && card("GPU computing", formatShare(compute / whole),
      ofGpus || `${formatTime(compute)} of ${formatTime(whole)}`),
    whole > 0 && card("GPU idle", formatShare(idle / whole), ofGpus || formatTime(idle)),
    steps.count > 0 && card("Median step", formatTime(steps.median), counted(steps.count, "step")),
    gpus > 0 ? card("Kernels", formatNumber(run.events.kernel), counted(run.events.memcpy, "copy",
      "copies")) : card("Ranges", formatNumber(ranges), counted(run.events.nvtx_mark, "mark")));
}

/** @param {Table} table @param {string} column @param {string} style @param {Guide | null} guide */
function leaders(table, column, style, guide) {
  const time = (/** @type {Cell[]} */ row) => Number(cellOf(table, row, "Total Time"));
  return box("leaders", ...table.rows.slice(0, LEADERS).map((row) => {
    const name = String(cellOf(table, row, column));
    const parts = [box("clipped", shortName(name, style)),
      box("meter", bar("fill", time(row) / time(table.rows[0]))),
      box("figure", formatTime(time(row)))];
    const attributes = { class: "leader", title: name };
    return guide ? button(attributes, () => guide.showName(name), ...parts)
      : element("div", attributes, ...parts);
  }));
}

/** @param {Analysis} analysis @param {Guide | null} guide */
function timeSpent({ breakdown, tables }, guide) {
  const choices = [
    ["cuda_gpu_kern_sum", "Top kernels", "Name", "kernel"],
    ["nvtx_sum", "Top ranges", "Range", "range"],
    ["cuda_api_sum", "Top CUDA calls", "Name", "call"],
    ["osrt_sum", "Top OS calls", "Name", "os"],
  ];
  const choice = choices.find(([report]) => tables[report].rows.length > 0);
  return section("time", "Where the time went",
    breakdown.gpus > 0 && stackedBar(breakdown),
    breakdown.gpus > 0 && breakdownLegend(breakdown, true),
    choice ? element("h3", {}, choice[1]) : note("the trace has no kernels, calls or ranges"),
    choice ? leaders(tables[choice[0]], choice[2], choice[3], guide) : null);
}

/** @param {Finding} finding @param {number} rank @param {Guide | null} guide */
function findingItem(finding, rank, guide) {
  const span = { start: finding.start_ns, end: finding.start_ns + finding.duration_ns };
  const cost = `${formatTime(finding.cost_ns)} · ${Math.round(finding.cost_percent)}%`;
  const place = finding.rule === "gpu_idle" && finding.subject ? `: ${finding.subject}` : "";
  const share = `${finding.cost_percent}% of the ${formatTime(finding.examined_ns)} examined`;
  const head = [box("number", String(rank + 1)), box("strong", finding.title + place),
    element("div", { class: "cost", title: share }, cost), guide && box("link", "Show")];
  return element("li", { class: "finding", "data-rule": finding.rule },
    guide ? button({ class: "finding-head" }, () => guide.showSpan(span, finding), ...head)
      : box("finding-head", ...head),
    element("p", {}, finding.evidence),
    element("details", rank === 0 ? { open: "" } : {}, element("summary", {}, "How to fix it"),
      element("p", {}, sentence(finding.advice))));
}

/** @param {Analysis} analysis @param {Guide | null} guide */
function whatToFix({ findings, breakdown, tables }, guide) {
  const items = findings.map((finding, place) => findingItem(finding, place, guide));
  const list = element("ol", {}, ...items.slice(0, FIRST_FINDINGS));
  const more = button({ class: "link" }, () => {
    list.append(...items);
    more.remove();
  }, `Show ${items.length - FIRST_FINDINGS} more`);
  const verdict = breakdown.gpus > 0
    ? [box("verdict", "Nothing stands out"),
      note("no cause that warpline knows costs 5% of the time, so look at the top kernels next")]
    : [box("verdict", "No GPU work to judge"), ...tables.gpu_time_breakdown.notes.map(note)];
  return section("findings", "What to fix", ...(items.length > 0 ? [list] : verdict),
    items.length > FIRST_FINDINGS && more);
}

/** @param {Run} run @param {Analysis} analysis @param {Guide | null} guide */
export function overview(run, analysis, guide) {
  return [headline(run, analysis),
    box("pair-of-panels", timeSpent(analysis, guide), whatToFix(analysis, guide))];
}
