// The mouse, wheel and touch on the timeline.
import { box, fill } from "../lib/dom.js";
import { counted, formatNumber, formatTime } from "../lib/format.js";
import { shortName } from "../lib/names.js";
import { AXIS_HEIGHT } from "./lanes.js";

const DRAG_THRESHOLD = 4;
const SCROLL_THROUGH_MS = 250;

/** @param {import("./timeline.js").Timeline} timeline */
function attachWheel({ canvas, view }) {
  let pageScrolled = -Infinity;
  addEventListener("scroll", () => (pageScrolled = performance.now()));
  canvas.addEventListener("wheel", (event) => {
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
    const [across, down] = [event.deltaX * unit, event.deltaY * unit];
    const pans = event.shiftKey || Math.abs(across) > Math.abs(down);
    // Someone scrolling past the timeline is not caught by it.
    const isPassing = performance.now() - pageScrolled < SCROLL_THROUGH_MS;
    if (!pans && !event.ctrlKey && (isPassing || (down > 0 && view.isWhole))) return;
    event.preventDefault();
    if (pans) view.pan(across || down);
    else view.zoom(Math.exp(Math.max(-1, Math.min(1, down / (event.ctrlKey ? 80 : 300)))),
      event.offsetX);
  }, { passive: false });
}

/** @param {import("./timeline.js").Timeline} timeline */
function attachTooltip(timeline) {
  const tip = box("tooltip");
  tip.hidden = true;
  timeline.root.append(tip);
  timeline.canvas.addEventListener("pointerleave", () => (tip.hidden = true));
  for (const name of ["wheel", "keydown"]) addEventListener(name, () => (tip.hidden = true));
  timeline.canvas.addEventListener("pointermove", (event) => {
    const hit = event.buttons ? null : timeline.pieceAt(event.offsetX, event.offsetY);
    const isOnAxis = event.offsetY < AXIS_HEIGHT;
    timeline.canvas.style.cursor = isOnAxis ? "col-resize" : hit ? "pointer" : "";
    tip.hidden = !hit;
    if (!hit) return;
    const [, length, id, count, amount] = hit.piece;
    const label = timeline.source.label(id);
    const figure = label[1] === "counter" ? formatNumber(amount)
      : count > 1 ? `${counted(count, "event")}, such as` : formatTime(length);
    fill(tip, box("strong", figure), box("clipped", shortName(...label)));
    tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20)}px`;
    tip.style.top = `${event.clientY + 16}px`;
  });
}

/** Dragging pans; on the axis or with Shift, it marks a span.
 * @param {import("./timeline.js").Timeline} timeline */
export function attachPointer(timeline) {
  const { canvas, view, scroller } = timeline;
  /** @type {{x: number, y: number, time: number, marks: boolean, hasMoved: boolean} | null} */
  let drag = null;
  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    const { offsetX: x, offsetY: y } = event;
    drag = { x, y, time: view.time(x), marks: event.shiftKey || y < AXIS_HEIGHT, hasMoved: false };
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", ({ offsetX: x, offsetY: y }) => {
    timeline.pointerX = x;
    if (!drag || (!drag.hasMoved && Math.hypot(x - drag.x, y - drag.y) < DRAG_THRESHOLD)) return;
    if (drag.marks) {
      const times = [drag.time, view.time(x)].map(Math.round);
      timeline.marked = { start: Math.min(...times), end: Math.max(...times) };
      timeline.redraw();
    } else {
      view.pan(drag.x - x);
      scroller.scrollTop += drag.y - y;
    }
    drag = { ...drag, x, y, hasMoved: true };
  });
  canvas.addEventListener("pointerup", ({ offsetX: x, offsetY: y }) => {
    if (drag && !drag.hasMoved) {
      const hit = timeline.pieceAt(x, y);
      if (hit) timeline.pick(hit.row, hit.time);
      else timeline.clear();
    } else if (drag && drag.marks && timeline.marked) {
      timeline.mark(timeline.marked);
    }
    drag = null;
  });
  canvas.addEventListener("pointercancel", () => (drag = null));
  canvas.addEventListener("pointerleave", () => (timeline.pointerX = null));
  canvas.addEventListener("dblclick", () => timeline.frameSelection());
  attachWheel(timeline);
  attachTooltip(timeline);
}
