// What the trace, or this page, lacks.
import { box, button, element, note, section, sentence } from "../lib/dom.js";
import { counted, formatTime } from "../lib/format.js";
import { shortName } from "../lib/names.js";

/** @param {Run} run @param {Analysis} analysis @param {Guide | null} guide */
export function lossesSection(run, { open, open_count: openCount }, guide) {
  if (run.problems.length === 0 && openCount === 0) return null;
  const unended = open.map(({ name, pid, start }) => {
    const short = shortName(name, "open");
    const show = () => guide && guide.showSpan({ start, end: run.end }, { pid });
    return element("li", {}, guide ? button({ class: "link" }, show, short) : short,
      `, in process ${pid}, for the last ${formatTime(run.end - start)}`);
  });
  return section("losses", "What is missing",
    element("ul", {}, ...run.problems.map((problem) => element("li", {}, sentence(problem)))),
    openCount > 0 && element("h3", {}, "Still open at the end, and so not in the statistics"),
    element("ul", {}, ...unended),
    openCount > open.length && note(`\`warpline info\` lists all ${openCount}`));
}

/** @param {Run} run */
export function lossBanner({ problems }) {
  const show = () => document.querySelectorAll("#losses").forEach((it) => it.scrollIntoView());
  return problems.length > 0 && box("banner", box("clipped", sentence(problems[0])),
    problems.length > 1 && button({ class: "link" }, show, `${problems.length - 1} more`));
}

/** @param {ReportData} data @param {(span: Span) => void} frame */
export function timelineNotes({ run, layout, embedded }, frame) {
  const notes = [];
  if (embedded && embedded.resolution > 0) {
    const { exact_start: start, exact_end: end } = embedded;
    notes.push(box("banner", sentence("to stay under 10 MB, this timeline holds coarser detail: " +
      `events within about ${formatTime(embedded.resolution)} are merged. The tables are exact, ` +
      "and `warpline view` shows every event"),
    start !== null && end !== null && button({ class: "link" }, () => frame({ start, end }),
      `Go to the ${formatTime(end - start)} kept in full`)));
  }
  if (layout.tracks_left_out > 0) {
    const count = counted(layout.tracks_left_out, "track");
    notes.push(note(`${count} left out; \`warpline view\` shows all`));
  }
  if (layout.too_deep > 0) {
    notes.push(note(`${counted(layout.too_deep, "event")} nested too deeply to draw`));
  }
  if (run.has_summaries) notes.push(note("summaries hold no events, so they are not drawn"));
  return notes;
}
