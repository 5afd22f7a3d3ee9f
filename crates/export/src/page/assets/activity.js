// One lane for each thread, or for each name of threads, all to one scale. The samples that are
// selected are in colour over all the others.

const MOST_ROWS = 8;
// With fewer in a bar, sampling noise makes a steady thread look intermittent.
const SAMPLES_PER_BAR = 24;
const FEWEST_BARS = 8;
// In pixels. A shorter drag is a click, which clears the time.
const SHORTEST_DRAG = 4;

// Seconds from the start to an edge between slices.
const edgeTime = ({ time, slices }, edge) => (edge * time.seconds) / slices;

function spanWords(event, edges) {
  return edges.map((edge) => moment(edgeTime(event, edge), edgeTime(event, 1) / 2)).join(" to ");
}

function spanFlag(event, edges) {
  return `--time ${edges.map((edge) => (event.time.start + edgeTime(event, edge)).toFixed(6))}`;
}

function laneWords(lanes) {
  const isOne = lanes.length === 1 && lanes[0].tid !== null;
  const comms = new Set(lanes.map((lane) => lane.comm ?? "others"));
  const threads = isOne ? `${lanes[0].tid}` : counted(sum(lanes.map((lane) => lane.threads)), "thread");
  return [comms.size === 1 ? [...comms][0] : "various", threads];
}

class Activity {
  #showsEveryThread = false;
  #range = element("div", { id: "range" });
  #moment = element("div", { id: "moment" });
  #timeline = element("div", { id: "timeline", tabIndex: 0, role: "application" }, this.#range, this.#moment);
  // The bar that the keys are on, and the one at which Shift was first held.
  #cursor = 0;
  #anchor = null;
  // Where a drag began.
  #pressed = null;

  // `change` takes a function that alters the selection.
  constructor(change) {
    this.change = change;
    const timeline = this.#timeline;
    timeline.ariaLabel = "Timeline; the arrow keys read it out, and select a time with Shift";
    timeline.onpointerdown = (pointer) => {
      if (pointer.button) return;
      this.#pressed = { x: pointer.clientX, slice: this.#sliceAt(pointer) };
      timeline.setPointerCapture(pointer.pointerId);
    };
    timeline.onpointermove = (pointer) => this.#pressed && this.#mark(this.#dragged(pointer));
    timeline.onmousemove = (pointer) => this.#point(pointer);
    timeline.onpointerup = (pointer) => {
      if (!this.#pressed) return;
      const time = this.#dragged(pointer);
      this.#pressed = null;
      change((selection) => (selection.time = time));
    };
    timeline.onpointercancel = () => {
      this.#pressed = null;
      this.#mark(this.selection.time);
    };
    timeline.onkeydown = (key) => this.#press(key);
    byId("lanes").append(timeline);
    byId("every-thread").onclick = () => change(() => (this.#showsEveryThread = !this.#showsEveryThread));
  }

  // `mask` has the stacks that are selected and, under a search, match.
  draw(selection, samples, mask) {
    const event = (this.event = selection.event);
    this.selection = selection;
    const bars = Math.max(event.samples / SAMPLES_PER_BAR, FEWEST_BARS);
    this.grain = 1;
    while (event.slices % this.grain || event.slices / this.grain > bars) this.grain++;
    const chosen = event.lanes.map(() => Array(event.slices).fill(0));
    const isEveryStack = !mask.includes(0);
    samples.each(mask, (_, lane, slice, __, cost) => (chosen[lane][slice] += cost));
    const costs = (lane) => event.lanes[lane].costs;
    const kept = (lane) =>
      (isEveryStack ? costs(lane) : chosen[lane]).map((cost, slice) => cost * selection.holds(lane, slice));
    this.rows = this.#groups().map((lanes) => ({ lanes, all: this.#bars(lanes.map(costs)), kept: this.#bars(lanes.map(kept)) }));
    const highest = Math.max(1, ...this.rows.map((row) => Math.max(...row.all)));

    const [grid, timeline] = [byId("lanes"), this.#timeline];
    const buttons = () => [...grid.querySelectorAll("button")];
    const focused = buttons().indexOf(document.activeElement);
    [...grid.children].forEach((child) => child === timeline || child.remove());
    grid.prepend(...this.rows.flatMap((row, index) => this.#row(row, index, highest)), span(""), event.time ? timeAxis(event.time.seconds) : "");
    buttons()[focused]?.focus();
    timeline.hidden = byId("drag").hidden = !event.time;
    timeline.style.gridRow = `1 / ${this.rows.length + 1}`;
    this.#mark(selection.time);
    const textContent = this.#showsEveryThread ? "Group by name" : "Show each thread";
    Object.assign(byId("every-thread"), { hidden: event.lanes.length <= MOST_ROWS, textContent });
  }

  // The lanes of each row.
  #groups() {
    const { lanes } = this.event;
    if (lanes.length <= MOST_ROWS || this.#showsEveryThread) return lanes.map((_, lane) => [lane]);
    const byName = new Map();
    lanes.forEach(({ comm }, lane) => byName.set(comm, [...(byName.get(comm) ?? []), lane]));
    const cost = (group) => sum(group.map((lane) => sum(lanes[lane].costs)));
    const groups = [...byName.values()].sort((one, other) => cost(other) - cost(one));
    return groups.length <= MOST_ROWS ? groups : [...groups.slice(0, MOST_ROWS - 1), groups.slice(MOST_ROWS - 1).flat()];
  }

  #bars(lanes) {
    const bars = Array(this.event.slices / this.grain).fill(0);
    lanes.forEach((costs) => costs.forEach((cost, slice) => (bars[Math.floor(slice / this.grain)] += cost)));
    return bars;
  }

  #row(row, index, highest) {
    const { lanes, all, kept } = row;
    const { threads } = this.selection;
    const isSelected = lanes.every((lane) => threads.includes(lane));
    const onclick = ({ shiftKey, ctrlKey, metaKey }) => {
      const others = threads.filter((lane) => !lanes.includes(lane));
      const adds = shiftKey || ctrlKey || metaKey;
      const drops = isSelected && (adds || !others.length);
      this.change((selection) => (selection.threads = [...(adds ? others : []), ...(drops ? [] : lanes)]));
    };
    const [comm, which] = laneWords(lanes.map((lane) => this.event.lanes[lane]));
    const outline = (bars) => `M0 1${bars.map((cost, at) => `V${1 - cost / highest}H${at + 1}`).join("")}V1Z`;
    row.chart = shape(
      "svg",
      { viewBox: `0 0 ${all.length} 1`, preserveAspectRatio: "none", "aria-hidden": true },
      shape("path", { class: "all", d: outline(all) }),
      shape("path", { d: outline(kept), fill: `var(--series-${index % 8})` }),
    );
    const isLeftOut = threads.length && !lanes.some((lane) => threads.includes(lane));
    const properties = { className: "link", ariaPressed: isSelected, title: comm, onclick };
    const button = element("button", properties, span("", comm), span("dim", which));
    return [button, row.chart, span("number", isLeftOut ? "-" : percent(sum(kept), this.event.cost))];
  }

  #sliceAt(pointer) {
    return Math.floor(across(this.#timeline, pointer) * this.event.slices);
  }

  #dragged(pointer) {
    if (Math.abs(pointer.clientX - this.#pressed.x) < SHORTEST_DRAG) return null;
    const ends = [this.#pressed.slice, this.#sliceAt(pointer)];
    return [Math.min(...ends), Math.max(...ends) + 1];
  }

  #mark(edges, mark = this.#range) {
    const share = (slices) => `${(100 * slices) / this.event.slices}%`;
    mark.hidden = !edges;
    if (edges) Object.assign(mark.style, { left: share(edges[0]), width: share(edges[1] - edges[0]) });
  }

  #point(pointer) {
    const { clientX, clientY } = pointer;
    const dragged = this.#pressed && this.#dragged(pointer);
    if (dragged) return tip.show(clientX, clientY, spanWords(this.event, dragged));
    const row = this.rows.findLast(({ chart }) => chart.getBoundingClientRect().top <= clientY);
    this.#readOut(Math.floor(this.#sliceAt(pointer) / this.grain), [row ?? this.rows[0]], clientX, clientY);
  }

  #readOut(bar, rows, x, y) {
    const { event } = this;
    const edges = [bar * this.grain, (bar + 1) * this.grain];
    const line = ({ lanes, all }) =>
      span("", span("name", laneWords(lanes.map((lane) => event.lanes[lane])).join(" ")), ` ${event.describe(all[bar])}`);
    tip.show(x, y, spanWords(event, edges), ...rows.slice(0, MOST_ROWS).map(line), span("dim", spanFlag(event, edges)));
  }

  #press(key) {
    const last = this.event.slices / this.grain - 1;
    const from = Math.min(this.#cursor, last);
    const next = { ArrowLeft: from - 1, ArrowRight: from + 1, Home: 0, End: last }[key.key];
    if (key.key === "Escape") this.change((selection) => (selection.time = null));
    if (next === undefined || key.altKey) return;
    key.preventDefault();
    this.#anchor = key.shiftKey ? Math.min(this.#anchor ?? from, last) : null;
    const bar = (this.#cursor = Math.min(Math.max(next, 0), last));
    const edges = (one, other) => [Math.min(one, other) * this.grain, (Math.max(one, other) + 1) * this.grain];
    if (key.shiftKey) this.change((selection) => (selection.time = edges(bar, this.#anchor)));
    this.#mark(edges(bar, bar), this.#moment);
    const { left, bottom } = this.#moment.getBoundingClientRect();
    this.#readOut(bar, this.rows, left, bottom);
  }
}
