// The stretch of time on screen, which the address keeps as #t=START,END.

const NARROWEST = 20;

export class Viewport {
  /** @param {Span} whole @param {() => void} changed */
  constructor(whole, changed) {
    const margin = Math.max((whole.end - whole.start) / 200, NARROWEST / 2);
    this.whole = { start: whole.start - margin, end: whole.end + margin };
    this.start = this.whole.start;
    this.end = this.whole.end;
    this.width = 1;
    this.changed = changed;
    this.saving = 0;
  }

  get length() {
    return this.end - this.start;
  }

  get isWhole() {
    return this.length >= (this.whole.end - this.whole.start) * 0.9999;
  }

  /** @param {number} time */
  x(time) {
    return ((time - this.start) / this.length) * this.width;
  }

  /** @param {number} x */
  time(x) {
    return this.start + (x / this.width) * this.length;
  }

  /** @param {number} start @param {number} end */
  set(start, end) {
    const length = Math.min(Math.max(end - start, NARROWEST), this.whole.end - this.whole.start);
    this.start = Math.min(Math.max(start, this.whole.start), this.whole.end - length);
    this.end = this.start + length;
    clearTimeout(this.saving);
    this.saving = setTimeout(() => this.save(), 100);
    this.changed();
  }

  /** Keeps the time under `x` in place.
   * @param {number} factor @param {number} x */
  zoom(factor, x) {
    const length = Math.max(this.length * factor, NARROWEST);
    const start = this.time(x) - (x / this.width) * length;
    this.set(start, start + length);
  }

  /** @param {number} pixels */
  pan(pixels) {
    this.set(this.time(pixels), this.time(pixels) + this.length);
  }

  /** @param {Span} span @param {number} margin On each side, as a share of the span. */
  frame({ start, end }, margin) {
    const room = (end > start ? end - start : this.length / 100) * margin;
    this.set(start - room, end + room);
  }

  /** Frames a first span, and leaves the address alone.
   * @param {Span} span */
  open(span) {
    this.frame(span, 0.03);
    clearTimeout(this.saving);
  }

  save() {
    const place = `#t=${Math.floor(this.start)},${Math.ceil(this.end)}`;
    try {
      history.replaceState(null, "", location.href.split("#")[0] + place);
    } catch (refusal) {
      // A sandboxed frame has no address of its own.
    }
  }

  /** Returns whether the address held a position. */
  restore() {
    const match = /^#t=(-?\d{1,19}),(-?\d{1,19})$/.exec(location.hash);
    if (match) this.set(Number(match[1]), Number(match[2]));
    return !!match;
  }
}
