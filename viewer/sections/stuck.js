// For a job that hung: its ranks, grouped by where they were.
import { box, element, note, section } from "../lib/dom.js";
import { counted, ownerTitle } from "../lib/format.js";

const FIRST_FRAMES = 6;

/** "Ranks 0–4, 6".
 * @param {Owner[]} owners */
export function ownersTitle(owners) {
  if (owners.length === 1) return ownerTitle(owners[0]);
  const ids = [...new Set(owners.map(({ rank, pid }) => rank ?? pid))].sort((a, b) => a - b);
  const runs = ids.map((id, at) => (ids[at - 1] === id - 1
    ? (ids[at + 1] === id + 1 ? "" : `–${id}`) : `${at ? ", " : ""}${id}`));
  return `${owners[0].rank === null ? "Processes" : "Ranks"} ${runs.join("")}`;
}

/** @param {Analysis} analysis */
export function stuckSection({ stuck, stuck_count: count }) {
  if (stuck.length === 0) return null;
  const largest = stuck[stuck.length - 1].owners.length;
  const groups = stuck.map(({ stack, owners }) => {
    const frames = stack.split("\n").filter(Boolean).map((frame) => frame.replace(/^:/, ""));
    const lines = (/** @type {string[]} */ some) =>
      element("code", { class: "frames" }, some.join("\n"));
    return box("stuck-group",
      box("tools", box("strong", ownersTitle(owners)),
        owners.length > 1 && box("tag", counted(owners.length, "process", "processes")),
        owners.length * 2 <= largest && box("tag alert", "unlike most")),
      lines(frames.slice(0, FIRST_FRAMES)),
      frames.length > FIRST_FRAMES && element("details", {},
        element("summary", { class: "muted" },
          counted(frames.length - FIRST_FRAMES, "more caller")),
        lines(frames.slice(FIRST_FRAMES))));
  });
  return section("stuck", "Where it hung", box("stuck-groups", ...groups),
    note("each is the main thread's last Python stack, or what was still open, innermost first"),
    count > stuck.length && note(`${counted(count - stuck.length, "larger group")} left out`));
}
