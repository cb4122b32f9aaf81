// GPU time as one stacked bar.
import { bar, box } from "../lib/dom.js";
import { formatShare, formatTime } from "../lib/format.js";

/** @param {Breakdown} times */
export function breakdownParts({ compute, communication, overlap, copy, idle }) {
  const whole = compute + communication - overlap + copy + idle;
  return [
    { key: "compute", title: "Compute", time: compute - overlap },
    { key: "overlap", title: "Compute and communication", time: overlap },
    { key: "communication", title: "Communication", time: communication - overlap },
    { key: "copy", title: "Copies", time: copy },
    { key: "idle", title: "Idle", time: idle },
  ].filter((part) => part.time > 0).map((part) => ({ ...part, share: part.time / whole }));
}

/** @param {Breakdown} times */
export function stackedBar(times) {
  return box("stack", ...breakdownParts(times).map(({ key, title, time, share }) => {
    const part = bar(`part ${key}`, share);
    part.title = `${title}: ${formatTime(time)}, ${formatShare(share)}`;
    part.textContent = share >= 0.09 ? formatShare(share) : "";
    return part;
  }));
}

/** @param {Breakdown} times @param {boolean} hasFigures */
export function breakdownLegend(times, hasFigures) {
  return box("legend", ...breakdownParts(times).map(({ key, title, share }) =>
    box("key", box(`swatch ${key}`), title, hasFigures && box("strong", formatShare(share)))));
}
