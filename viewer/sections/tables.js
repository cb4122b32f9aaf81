// The reports, a tab for each that has rows.
import { box, element, fill, note, tabs } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { DataTable, cellOf, searchField } from "../lib/table.js";

// The report, its tab, its naming column and that column's style, and the column drawn as bars.
const TABS = [
  ["cuda_gpu_kern_sum", "Kernels", "Name", "kernel", "Total Time"],
  ["op_sum", "Operators", "Operator", "operator", "Total Time"],
  ["layer_sum", "Layers", "Layer", "", "Total Time"],
  ["line_sum", "Launching lines", "Function", "", "Total Time"],
  ["nvtx_sum", "Ranges", "Range", "range", "Total Time"],
  ["nvtx_gpu_proj_sum", "Ranges on the GPU", "Range", "range", "Total Proj Time"],
  ["cuda_api_sum", "CUDA calls", "Name", "call", "Total Time"],
  ["cuda_gpu_mem_time_sum", "Copy time", "Operation", "copy", "Total Time"],
  ["cuda_gpu_mem_size_sum", "Copy size", "Operation", "copy", "Total"],
  ["nccl_sum", "Collectives", "Collective", "", "Total Time"],
  ["osrt_sum", "OS calls", "Name", "os", "Total Time"],
  ["cublas_api_sum", "cuBLAS", "Name", "", "Total Time"],
  ["cudnn_api_sum", "cuDNN", "Name", "", "Total Time"],
  ["nccl_api_sum", "NCCL calls", "Name", "", "Total Time"],
  ["cpu_sample_sum", "CPU samples", "Name", "sample", "Self Time"],
  ["python_sample_sum", "Python samples", "Function", "", "Self Time"],
  ["gpu_metrics_sum", "Counters", "Name", "", "Samples"],
  ["cuda_memory_sum", "Device memory", "", "", "Peak"],
  ["step_sum", "Steps", "Name", "range", "Duration"],
  ["batch_sum", "Batches", "Phase", "", "Total Time"],
  ["startup_sum", "Start-up", "Name", "", "Time"],
  ["compile_sum", "Compiled code", "Reason", "", "Total Time"],
  ["step_budget", "Step budget", "Name", "", "Time"],
];
// Their rows name nothing that the timeline can find.
const UNLINKED_REPORTS = ["gpu_metrics_sum", "cuda_memory_sum", "layer_sum", "line_sum",
  "python_sample_sum", "step_budget", "batch_sum", "startup_sum", "compile_sum"];

/** @param {string} report @param {Table} table */
export function tableNotes(report, table) {
  const missing = table.row_count - table.rows.length;
  const cut = `${counted(missing, "more row")} left out; \`warpline stats -r ${report}\` has all`;
  return [...table.notes, ...(missing > 0 ? [cut] : [])].map(note);
}

/** @param {string[]} tab @param {Table} table @param {Guide} guide @param {Cell[]} row */
function showRow([report, , name], table, guide, row) {
  const cell = (/** @type {string} */ title) => cellOf(table, row, title);
  if (report === "step_sum") {
    const [start, rank] = [Number(cell("Start")), cell("Rank")];
    guide.showSpan({ start, end: start + Number(cell("Duration")) },
      { pid: Number(cell("PID")), rank: rank === null ? null : Number(rank) });
  } else {
    guide.showName(String(cell(name)),
      report !== "nccl_sum" && !/^(cublas|cudnn|nccl)_api/.test(report));
  }
}

/** @param {Analysis} analysis @param {Guide | null} guide */
export function tablesSection({ tables }, guide) {
  const filled = TABS.filter(([report]) => tables[report].rows.length > 0);
  if (filled.length === 0) return null;
  const content = box("");
  /** @type {DataTable} */
  let shown;
  const field = searchField("Search this table", (query) => shown.search(query));
  /** @param {string[]} tab */
  const open = (tab) => {
    const [report, , name, style, bars] = tab;
    const table = tables[report];
    const pick = guide && !UNLINKED_REPORTS.includes(report)
      ? showRow.bind(null, tab, table, guide) : undefined;
    shown = new DataTable(table, { name, bars, pick, style: () => style });
    if (field.value) shown.search(field.value);
    fill(content, shown.root, ...tableNotes(report, table));
  };
  const choice = tabs(filled.map((tab) => tab[1]), (place) => open(filled[place]));
  return element("section", { id: "tables", class: "panel" },
    box("toolbar", element("h2", {}, "Tables"), choice.root, field), content);
}
