// Each plot is a step chart, with a cursor that follows the pointer or the arrow keys.

const COLOURS = 8;
const MOST_IN_TIP = 12;

class Chart {
  constructor(figure, { unit, series }, seconds) {
    Object.assign(this, { unit, series, seconds, time: 0 });
    series.forEach((one, index) => (one.colour = `var(--series-${index % COLOURS})`));
    this.scale = element("div", { className: "scale" });
    this.cursor = element("div", { className: "rule", hidden: true });
    const ariaLabel = `${figure.firstChild.textContent}; the arrow keys read out its values`;
    this.area = element("div", { className: "area", tabIndex: 0, role: "application", ariaLabel });
    this.area.onmousemove = (pointer) =>
      this.#readOut(across(this.area, pointer) * seconds, pointer.clientY);
    this.area.onmouseleave = this.area.onblur = () => (this.cursor.hidden = true);
    this.area.onkeydown = (key) => this.#press(key);
    const chart = [this.scale, this.area, span(""), timeAxis(seconds)];
    figure.append(
      element("div", { className: "chart" }, ...chart),
      element("div", { className: "keys" }, ...series.map((one) => this.#key(one))),
    );
    this.#draw();
  }

  #value(value) {
    return value === null || value === undefined ? "no value" : quantity(value, this.unit);
  }

  #swatch(series) {
    return element("i", { className: "swatch", style: `--colour:${series.colour}` });
  }

  #key(series) {
    const mean = series.mean === null ? "no value" : `mean ${this.#value(series.mean)}`;
    const label = [this.#swatch(series), `${series.name} `, span("dim", mean)];
    const button = element("button", { className: "link", ariaPressed: true }, ...label);
    button.onclick = () => {
      button.ariaPressed = !(series.hidden = !series.hidden);
      this.#draw();
    };
    return button;
  }

  #draw() {
    const shown = this.series.filter((series) => !series.hidden);
    const values = shown.flatMap((series) => series.points.map(([, , value]) => value ?? 0));
    const least = values.reduce((one, other) => Math.min(one, other), 0);
    const most = values.reduce((one, other) => Math.max(one, other), 0) || (least ? 0 : 1);
    const step = roundStep(most - least, 4);
    const [bottom, top] = [Math.floor(least / step) * step, Math.ceil(most / step) * step];
    const y = (value) => (100 * (top - value)) / (top - bottom);
    const ticks = multiples(step, bottom, top);
    const grid = ticks.map((tick) => `M0 ${y(tick)}H${this.seconds}`).join("");
    const lines = shown.flatMap((series) => this.#shapes(series, y, shown.length));
    const frame = { viewBox: `0 0 ${this.seconds} 100`, preserveAspectRatio: "none" };
    const drawing = shape("svg", frame, shape("path", { class: "grid", d: grid }), ...lines);
    this.area.replaceChildren(drawing, this.cursor);
    const label = (tick) => element("span", { style: `top:${y(tick)}%` }, this.#value(tick));
    this.scale.replaceChildren(...ticks.map(label));
  }

  // A point with no value leaves a gap. It is never drawn as zero.
  #shapes({ points, colour }, y, among) {
    let [line, fill, reached] = ["", "", null];
    for (const [start, end, value] of points.filter((point) => point[2] !== null)) {
      line += `${reached === start ? "L" : "M"}${start} ${y(value)}H${end}`;
      fill += `M${start} ${y(0)}V${y(value)}H${end}V${y(0)}Z`;
      reached = end;
    }
    const shading = among <= 2 ? [shape("path", { class: "shade", d: fill, fill: colour })] : [];
    return [...shading, shape("path", { class: "line", d: line, stroke: colour })];
  }

  #readOut(time, y) {
    this.time = time;
    const { left, width } = this.area.getBoundingClientRect();
    const x = (width * time) / this.seconds;
    Object.assign(this.cursor, { hidden: false, style: `left:${x}px` });
    const at = (series) => series.points.find(([start, end]) => start <= time && time < end)?.[2];
    const shown = this.series.filter((series) => !series.hidden).map((one) => [one, at(one)]);
    shown.sort(([, one], [, other]) => (other ?? 0) - (one ?? 0));
    const line = ([series, value]) =>
      span("", this.#swatch(series), `${series.name} `, element("b", {}, this.#value(value)));
    const { points } = this.series[0];
    const [start, end] = points.find(([, end]) => time < end) ?? points.at(-1);
    const more = shown.length > MOST_IN_TIP ? [`and ${shown.length - MOST_IN_TIP} more`] : [];
    const lines = shown.slice(0, MOST_IN_TIP).map(line);
    tip.show(left + x, y, span("dim", `at ${moment(time, (end - start) / 2 || 0.001)}`), ...lines, ...more);
  }

  #press(key) {
    const middles = this.series[0].points.map(([start, end]) => (start + end) / 2);
    const moves = {
      ArrowLeft: middles.findLast((middle) => middle < this.time),
      ArrowRight: middles.find((middle) => middle > this.time),
      Home: middles[0],
      End: middles.at(-1),
    };
    if (!(key.key in moves) || key.altKey) return;
    key.preventDefault();
    this.#readOut(moves[key.key] ?? this.time, this.area.getBoundingClientRect().top);
  }
}

const plots = data("plots");
const lastEnd = plots
  .flatMap((plot) => plot.series.map((series) => series.points.at(-1)[1]))
  .reduce((one, other) => Math.max(one, other), 0.001);
document.querySelectorAll(".plot").forEach((figure, at) => new Chart(figure, plots[at], lastEnd));
