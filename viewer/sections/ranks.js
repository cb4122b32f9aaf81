// The GPUs of a job, side by side.
import { box, note, section } from "../lib/dom.js";
import { counted, ownerTitle } from "../lib/format.js";
import { DataTable, cellOf } from "../lib/table.js";
import { breakdownLegend, stackedBar } from "./breakdown.js";
import { tableNotes } from "./tables.js";

const MOST_GPU_BARS = 32;

/** @param {Analysis} analysis */
export function ranksSection({ breakdown, findings, tables }) {
  if (breakdown.gpus < 2) return null;
  const gpus = tables.gpu_time_breakdown;
  const straggler = findings.find((finding) => finding.rule === "straggler");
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
  return section("ranks", "Ranks", ...bars, breakdownLegend(breakdown, false),
    hidden > 0 && note(`${counted(hidden, "more GPU")} not drawn; sort the table to find one`),
    new DataTable(tables.rank_sum, { bars: "Waited" }).root,
    ...tableNotes("rank_sum", tables.rank_sum));
}
