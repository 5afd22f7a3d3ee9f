// What the reader has chosen. Every section is drawn from it, and the page's address holds it.

class Selection {
  // The first slice of time and the one after the last, or null for all.
  time = null;
  // The lanes; none for all.
  threads = [];
  // The flame graph's direction, the function that it starts from, and the way to the zoomed box.
  zoom = { callers: false, focus: null, path: [] };
  // Zooms from before the graph was turned over or refocused. They still narrow the samples.
  within = [];
  search = "";
  // The table's column and direction, or null for the usual.
  sort = null;
  // In a comparison, the side whose widths are drawn.
  side = 1;

  constructor(event) {
    this.event = event;
  }

  holds(lane, slice) {
    const inTime = !this.time || (this.time[0] <= slice && slice < this.time[1]);
    return inTime && (!this.threads.length || this.threads.includes(lane));
  }

  get narrowsStacks() {
    return Boolean(this.within.length || this.zoom.focus || this.zoom.path.length);
  }

  get isEverything() {
    return !this.time && !this.threads.length && !this.narrowsStacks;
  }

  // Shows the same samples in the other direction. Turning back restores the zoom.
  turn(callers) {
    const [{ focus, path }, last] = [this.zoom, this.within.at(-1)];
    if (callers === this.zoom.callers) return;
    const isReturn = !path.length && last?.callers === callers && last.focus === focus;
    if (path.length) this.within.push(this.zoom);
    this.zoom = isReturn ? this.within.pop() : { callers, focus, path: [] };
  }

  // Gathers the calls of one function from wherever they are.
  focus(part) {
    if (this.zoom.path.length) this.within.push(this.zoom);
    this.zoom = { callers: this.zoom.callers, focus: part, path: [] };
  }

  zoomOut() {
    Object.assign(this, { within: [], zoom: { callers: false, focus: null, path: [] } });
  }

  // Lanes and stacks belong to one event; the time and the search carry over.
  forEvent(event) {
    const { time, search, sort, side } = this;
    return Object.assign(new Selection(event), { time, search, sort, side });
  }

  address(events) {
    const step = ({ callers, focus, path }) =>
      [callers ? "callers" : "callees", focus?.id ?? "all", ...path.map((part) => part.id)].join(".");
    const fields = {
      event: events.indexOf(this.event) || "",
      time: this.time?.join("-"),
      threads: this.threads.join("-"),
      zoom: this.narrowsStacks || this.zoom.callers ? [...this.within, this.zoom].map(step).join("_") : "",
      search: this.search,
      sort: this.sort?.join("-"),
      side: this.side ? "" : "before",
    };
    return `#${new URLSearchParams(Object.entries(fields).filter(([, value]) => value))}`;
  }

  // Whatever makes no sense in an address is left out.
  static ofAddress(address, events, parts) {
    const fields = new URLSearchParams(address.slice(1));
    const list = (name, separator) => fields.get(name)?.split(separator) ?? [];
    const numbers = (name) => list(name, "-").map(Number).filter(Number.isInteger);
    const item = (items, text) => (/^\d+$/.test(text) ? items[text] : undefined);
    const selection = new Selection(item(events, fields.get("event")) ?? events[0]);
    const { time, slices, lanes } = selection.event;
    const [from, to] = numbers("time");
    if (time && from < to && to <= slices) selection.time = [from, to];
    selection.threads = [...new Set(numbers("threads"))].filter((lane) => lane < lanes.length);
    const steps = list("zoom", "_").map((step) => {
      const [direction, focus, ...path] = step.split(".");
      return { callers: direction === "callers", focus: item(parts, focus) ?? null, path: path.map((id) => item(parts, id)) };
    });
    if (steps.length && steps.every(({ path }) => path.every(Boolean))) {
      Object.assign(selection, { zoom: steps.pop(), within: steps });
    }
    selection.search = fields.get("search") ?? "";
    if (list("sort", "-").length === 2) selection.sort = list("sort", "-");
    selection.side = fields.get("side") === "before" ? 0 : 1;
    return selection;
  }
}
