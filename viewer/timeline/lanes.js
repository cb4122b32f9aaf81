// Where each row lies from top to bottom, and the labels that fold groups and tracks.
import { box, button, element, fill } from "../lib/dom.js";
import { ownerTitle } from "../lib/format.js";

export const AXIS_HEIGHT = 26;
const HEADER_HEIGHT = 20;
const ROW_HEIGHT = 20;
const COUNTER_HEIGHT = 36;
const TRACK_GAP = 4;
const FOLDED_ROWS = 4;

/** @type {Record<string, string>} */
const TRACK_TITLES = {
  start_end: "Start/end",
  push_pop: "Ranges",
  marks: "Marks",
  operators: "Operators",
  calls: "CUDA calls",
  os_calls: "OS calls",
  cpu_samples: "CPU samples",
};

/**
 * @typedef {{track: Track, title: string, isOpen: boolean}} Lane
 * @typedef {{title: string, owner: Owner, device: number | null, lanes: Lane[], isOpen: boolean,
 *   top: number}} Group
 * @typedef {{row: number, top: number, height: number, track: Track}} Strip
 */

/** PyTorch calls a thread "thread 123 (python)".
 * @param {Track} track */
function threadName(track) {
  return track.place_name.replace(/^thread -?\d+ \((.*)\)$/, "$1");
}

/** A thread goes by its name where that tells it apart.
 * @param {Track} track @param {Map<string, Set<number>>} threadsByName */
function trackTitle(track, threadsByName) {
  if (track.counter !== undefined) return track.counter;
  if (track.type === "stream") return `Stream ${track.stream}`;
  const name = threadName(track);
  const isTelling = name && (threadsByName.get(name) || new Set()).size === 1;
  return `${TRACK_TITLES[track.type]} · ${isTelling ? name : track.place}`;
}

/** With many processes, only their GPUs are open at first, so that they lie side by side.
 * @param {Layout} layout */
function makeGroups(layout) {
  /** @type {Group[]} */
  const groups = [];
  const working = layout.processes.filter((it) => it.tracks.some((t) => t.type === "stream"));
  for (const owner of layout.processes) {
    const prefix = layout.processes.length > 1 ? `${ownerTitle(owner)} · ` : "";
    const threadsByName = new Map();
    for (const track of owner.tracks.filter(({ type }) => type in TRACK_TITLES)) {
      const name = threadName(track);
      threadsByName.set(name, (threadsByName.get(name) || new Set()).add(track.place));
    }
    for (const track of owner.tracks) {
      const device = track.type === "stream" || track.type === "gpu_counter" ? track.place : null;
      const last = groups[groups.length - 1];
      if (!last || last.owner !== owner || last.device !== device) {
        const name = device === null ? owner.name : track.place_name;
        const title = prefix + [device === null ? "CPU" : `GPU ${device}`, name]
          .filter(Boolean).join(" · ");
        const isOpen = device !== null || working.length <= 2;
        groups.push({ title, owner, device, lanes: [], isOpen, top: 0 });
      }
      const title = trackTitle(track, threadsByName);
      groups[groups.length - 1].lanes.push({ track, title, isOpen: false });
    }
  }
  return groups;
}

export class Lanes {
  /** @param {Layout} layout @param {() => void} changed */
  constructor(layout, changed) {
    this.groups = makeGroups(layout);
    this.changed = changed;
    this.root = box("lane-labels");
    /** @type {Strip[]} */
    this.strips = [];
    /** @type {{top: number, height: number}[]} */
    this.headers = [];
    this.height = 0;
    this.arrange();
  }

  /** @param {{isOpen: boolean}} owner @param {string} classes @param {string} text */
  folder(owner, classes, text) {
    const attributes = { class: classes, title: text, "aria-expanded": String(owner.isOpen) };
    return button(attributes, () => {
      const place = [...this.root.children].indexOf(document.activeElement || this.root);
      owner.isOpen = !owner.isOpen;
      this.arrange();
      const again = this.root.children[place];
      if (again instanceof HTMLElement) again.focus({ preventScroll: true });
      this.changed();
    }, text);
  }

  arrange() {
    /** @type {HTMLElement[]} */
    const labels = [];
    let top = AXIS_HEIGHT;
    /** @param {HTMLElement} label */
    const put = (label) => {
      label.style.top = `${top}px`;
      labels.push(label);
    };
    this.strips = [];
    this.headers = [];
    for (const group of this.groups) {
      group.top = top;
      put(this.folder(group, "group-label", group.title));
      if (group.isOpen) this.headers.push({ top, height: HEADER_HEIGHT });
      top += HEADER_HEIGHT + (group.isOpen ? TRACK_GAP : 0);
      for (const lane of group.isOpen ? group.lanes : []) {
        const { track, title } = lane;
        const folds = track.rows > FOLDED_ROWS;
        put(folds ? this.folder(lane, "track-label", title)
          : element("div", { class: "track-label", title }, title));
        const height = track.counter === undefined ? ROW_HEIGHT : COUNTER_HEIGHT;
        const rows = folds && !lane.isOpen ? FOLDED_ROWS : track.rows;
        for (let depth = 0; depth < rows; depth++, top += height) {
          this.strips.push({ row: track.first_row + depth, top, height, track });
        }
        top += TRACK_GAP;
      }
    }
    this.height = top;
    this.root.style.height = `${top}px`;
    fill(this.root, ...labels);
  }

  /** @param {number} row */
  stripOf(row) {
    return this.strips.find((strip) => strip.row === row);
  }

  /** @param {number} row */
  find(row) {
    for (const group of this.groups) {
      const lane = group.lanes.find(({ track }) => row < track.first_row + track.rows);
      if (lane) return { group, lane };
    }
    throw new Error(`there is no row ${row}`);
  }

  /** Unfolds whatever hides these rows.
   * @param {number[]} rows */
  reveal(rows) {
    const hidden = rows.filter((row) => !this.stripOf(row));
    for (const row of hidden) {
      const { group, lane } = this.find(row);
      group.isOpen = true;
      lane.isOpen = lane.isOpen || row - lane.track.first_row >= FOLDED_ROWS;
    }
    if (hidden.length === 0) return;
    this.arrange();
    this.changed();
  }
}
