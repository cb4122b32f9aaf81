// A table that sorts, searches, and draws one column as bars.
import { bar, box, button, element, fill } from "./dom.js";
import { formatBytes, formatNumber, formatTime } from "./format.js";
import { shortName } from "./names.js";

const FIRST_ROWS = 12;

/**
 * @typedef {object} TableOptions
 * @property {string} [name] The title of the column that names a row. It is shown first.
 * @property {(row: Cell[]) => string} [style] How to shorten that name.
 * @property {string} [bars] The title of the column to draw.
 * @property {(row: Cell[]) => void} [pick] What clicking a row does.
 */

/** A row's cell by its column's title.
 * @param {Pick<Table, "columns">} table @param {Cell[]} row @param {string} title */
export function cellOf(table, row, title) {
  return row[table.columns.findIndex((column) => column.title === title)];
}

/** @param {Cell} cell @param {Column} column */
function cellText(cell, column) {
  if (typeof cell !== "number") return cell || "";
  if (column.unit === "time") return formatTime(cell);
  if (column.unit === "bytes") return formatBytes(cell);
  if (column.title.endsWith("(%)")) return cell.toFixed(1);
  return column.title === "PID" ? String(cell) : formatNumber(cell);
}

/** @param {string} name @param {string} style @param {boolean} isLink */
function nameCell(name, style, isLink) {
  const short = shortName(name, style);
  const text = element(isLink ? "button" : "span", { class: "name", title: name }, short);
  const line = box("name-line", text);
  const cell = element("td", { class: "text first" }, line);
  if (short.length > 40 || (style === "kernel" && short !== name)) {
    const whole = element("code", { class: "whole-name", hidden: "" }, name);
    const attributes = { class: "more", "aria-label": "Whole name", "aria-expanded": "false" };
    const toggle = button(attributes, () => {
      whole.hidden = !whole.hidden;
      toggle.setAttribute("aria-expanded", String(!whole.hidden));
    }, "⋯");
    for (const part of [toggle, whole]) part.addEventListener("click", (e) => e.stopPropagation());
    line.append(toggle);
    cell.append(whole);
  }
  return cell;
}

/** @param {Cell} a @param {Cell} b */
function compareCells(a, b) {
  if (typeof a === "number" && typeof b === "number") return a - b;
  if (a === null || b === null) return Number(a !== null) - Number(b !== null);
  return String(a).localeCompare(String(b));
}

export class DataTable {
  /** @param {Pick<Table, "columns" | "rows">} table @param {TableOptions} options */
  constructor(table, options) {
    this.table = table;
    this.options = options;
    const titles = table.columns.map((column) => column.title);
    this.nameAt = titles.indexOf(options.name || "");
    this.barsAt = titles.indexOf(options.bars || "");
    this.largest = Math.max(1, ...table.rows.map((row) => Math.abs(Number(row[this.barsAt]) || 0)));
    this.order = [...titles.keys()].filter((at) => table.rows.some((row) => row[at] !== null));
    this.order.sort((a, b) => Number(b === this.nameAt) - Number(a === this.nameAt));
    this.sorting = { at: -1, direction: 1 };
    this.query = "";
    this.limit = FIRST_ROWS;
    this.headings = this.order.map((at) => this.heading(at));
    this.body = element("tbody", {});
    this.footer = box("table-footer");
    const head = element("thead", {}, element("tr", {}, ...this.headings));
    this.root = box("data", box("scroller", element("table", {}, head, this.body)), this.footer);
    this.render();
  }

  /** @param {number} at */
  heading(at) {
    const { title, unit } = this.table.columns[at];
    const cell = element("th", { class: unit === "text" ? "text" : "", scope: "col" });
    fill(cell, button({}, () => {
      const first = unit === "text" ? 1 : -1;
      const direction = this.sorting.at === at ? -this.sorting.direction : first;
      this.sorting = { at, direction };
      for (const other of this.headings) other.removeAttribute("aria-sort");
      cell.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
      this.render();
    }, title));
    return cell;
  }

  /** @param {string} query */
  search(query) {
    this.query = query.toLowerCase();
    this.render();
  }

  /** @param {Cell[]} row @param {number} at */
  cell(row, at) {
    const { style, pick } = this.options;
    const [value, column] = [row[at], this.table.columns[at]];
    if (at === this.nameAt) return nameCell(String(value), style ? style(row) : "", !!pick);
    if (typeof value !== "number") return element("td", { class: "text" }, value);
    const unit = column.unit === "time" ? " ns" : column.unit === "bytes" ? " bytes" : "";
    const attributes = { title: formatNumber(value) + unit, "data-value": value };
    const text = cellText(value, column);
    if (at !== this.barsAt) return element("td", attributes, text);
    const drawn = bar(value < 0 ? "fill negative" : "fill", Math.abs(value) / this.largest);
    return element("td", attributes, box("with-bar", box("meter", drawn), box("figure", text)));
  }

  render() {
    const { at, direction } = this.sorting;
    const { pick } = this.options;
    const rows = this.table.rows.filter((row) =>
      !this.query ||
      row.some((cell) => typeof cell === "string" && cell.toLowerCase().includes(this.query)));
    if (at >= 0) rows.sort((a, b) => direction * compareCells(a[at], b[at]));
    fill(this.body, ...rows.slice(0, this.limit).map((row) => {
      const cells = this.order.map((place) => this.cell(row, place));
      const line = element("tr", pick ? { class: "pickable" } : {}, ...cells);
      if (pick) line.addEventListener("click", () => pick(row));
      return line;
    }));
    const showMore = () => {
      this.limit += 500;
      this.render();
    };
    const more = Math.min(rows.length - this.limit, 500);
    fill(this.footer, more > 0 && button({ class: "link" }, showMore, `Show ${more} more`),
      rows.length === 0 && "Nothing matches.");
  }
}

/** @param {string} label @param {(query: string) => void} action */
export function searchField(label, action) {
  const field = element("input", { type: "search", placeholder: label, "aria-label": label });
  field.addEventListener("input", () => action(field.value));
  return field;
}
