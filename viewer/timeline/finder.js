// The timeline's search box.
import { box, button, element } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { searchField } from "../lib/table.js";

export class Finder {
  /** @param {import("./timeline.js").Timeline} timeline */
  constructor(timeline) {
    this.timeline = timeline;
    this.isExact = false;
    this.asked = 0;
    this.typing = 0;
    this.status = element("span", { class: "muted", id: "matches", role: "status" });
    this.field = searchField("Search the timeline", () => {
      this.isExact = false;
      clearTimeout(this.typing);
      this.typing = setTimeout(() => this.search(null), 120);
    });
    this.field.addEventListener("keydown", (event) => {
      if (event.key === "Enter") this.search(event.shiftKey ? "previous" : "next");
    });
    this.root = box("tools", this.field,
      button({ "aria-label": "Previous match" }, () => this.search("previous"), "‹"),
      button({ "aria-label": "Next match" }, () => this.search("next"), "›"), this.status);
  }

  /** Goes to the longest event of this name.
   * @param {string} name @param {boolean} isExact */
  showLongest(name, isExact) {
    this.field.value = name;
    this.isExact = isExact;
    this.search("longest", name);
  }

  /** @param {"next" | "previous" | "longest" | null} goal @param {string} text */
  async search(goal, text = this.field.value) {
    const { timeline } = this;
    const { picked, view, source } = timeline;
    const ticket = ++this.asked;
    clearTimeout(this.typing);
    const from = picked ? picked.place : { start: Math.floor(view.start), row: 0 };
    const found = text ? await source.search(text, this.isExact, from.start, from.row) : null;
    if (ticket !== this.asked) return;
    const scope = timeline.isCoarse ? ", not counting merged events" : "";
    this.status.textContent = found ? counted(found.count, "match", "matches") + scope : "";
    timeline.highlighted = found && new Set(found.labels);
    timeline.redraw();
    const place = found && goal && found[goal];
    if (place) timeline.goTo(place);
  }
}
