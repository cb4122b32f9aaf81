// The ranks of a job, side by side.
import { box, element, note, section } from "../lib/dom.js";
import { counted, ownerTitle } from "../lib/format.js";
import { DataTable, cellOf } from "../lib/table.js";
import { breakdownLegend, stackedBar } from "./breakdown.js";
import { heatMapParts } from "./heat_map.js";
import { layoutParts } from "./rank_layout.js";
import { tableNotes } from "./tables.js";

const MOST_GPU_BARS = 8;
const GPU_COLUMNS = ["Compute", "Exposed Communication", "Copy", "Idle"];

/** Without a GPU, its columns hold zeros that would read as measurements.
 * @param {Analysis} analysis */
function ranksTable({ breakdown, tables: { rank_sum: { columns, rows } } }) {
  const isShown = columns.map(({ title }) => breakdown.gpus > 0 || !GPU_COLUMNS.includes(title));
  const shown = rows.map((row) => row.map((cell, at) => (isShown[at] ? cell : null)));
  return new DataTable({ columns, rows: shown }, { bars: "Waited" });
}

/** @param {Analysis} analysis */
function gpuBars({ breakdown, findings, tables }) {
  if (breakdown.gpus < 2) return [];
  const gpus = tables.gpu_time_breakdown;
  const straggler = findings.find(({ rule, scope }) => rule === "straggler" && scope !== "set_up");
  const all = gpus.rows.map((row) => {
    const [pid, device, compute, communication, overlap, copy, idle] =
      ["PID", "Device", "Compute", "Communication", "Overlap", "Copy", "Idle"]
        .map((title) => Number(cellOf(gpus, row, title)));
    const rank = /** @type {number | null} */ (cellOf(gpus, row, "Rank"));
    const isStraggler = !!straggler && straggler.pid === pid && straggler.rank === rank;
    const title = `${ownerTitle({ pid, rank })} · GPU ${device}`;
    return { title, isStraggler, times: { compute, communication, overlap, copy, idle } };
  });
  const shown = all.filter((gpu, at) => at < MOST_GPU_BARS || gpu.isStraggler);
  const bars = shown.map(({ title, isStraggler, times }) => box("rank",
    box("tools", title, isStraggler && box("tag alert", "straggler")), stackedBar(times)));
  const hidden = breakdown.gpus - shown.length;
  return [element("h3", {}, "Each GPU's time"), ...bars, breakdownLegend(breakdown, false),
    hidden > 0 && note(`${counted(hidden, "more GPU")} not drawn; sort the table to find one`)];
}

/** @param {Analysis} analysis @param {Guide | null} guide */
export function ranksSection(analysis, guide) {
  const { tables } = analysis;
  const parts = [...heatMapParts(analysis.rank_steps, guide), ...layoutParts(analysis.rank_layout),
    ...gpuBars(analysis)];
  if (parts.length === 0) return null;
  return section("ranks", "Ranks", ...parts,
    ranksTable(analysis).root,
    ...tableNotes("rank_sum", tables.rank_sum));
}
