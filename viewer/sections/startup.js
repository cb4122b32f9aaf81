// The path to the first step, as one bar of stages.
import { bar, box, section } from "../lib/dom.js";
import { formatShare, formatTime } from "../lib/format.js";
import { cellOf } from "../lib/table.js";
import { tableNotes } from "./tables.js";

// The stage, its title, and the class that colours it.
const STAGES = [
  ["import", "Imports", "compute"],
  ["rendezvous", "Rendezvous", "communication"],
  ["weights", "Weights", "copy"],
  ["compile", "Compiling", "overlap"],
  ["graph_capture", "Graph capture", "slow"],
  ["other", "Other", "idle"],
];

/** @param {Analysis} analysis */
export function startupSection({ steps, tables: { startup_sum: table } }) {
  const parts = STAGES.map(([stage, title, colour]) => ({ title, colour,
    time: table.rows.filter((row) => cellOf(table, row, "Stage") === stage)
      .reduce((sum, row) => sum + Number(cellOf(table, row, "Time")), 0) }))
    .filter((part) => part.time > 0);
  // A capture that began in the loop has only the rest of a step before its first.
  if (steps.count === 0 || parts.every((part) => part.title === "Other")) return null;
  const whole = parts.reduce((sum, part) => sum + part.time, 0);
  return section("startup", "Start-up",
    box("stack", ...parts.map(({ title, colour, time }) => {
      const part = bar(`part ${colour}`, time / whole);
      part.title = `${title}: ${formatTime(time)}, ${formatShare(time / whole)}`;
      return part;
    })),
    box("legend", ...parts.map(({ title, colour, time }) =>
      box("key", box(`swatch ${colour}`), title, box("strong", formatTime(time))))),
    ...tableNotes("startup_sum", table));
}
