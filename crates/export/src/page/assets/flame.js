// The flame graph. The call tree is never changed: a view is grown from it, a level at a time, as
// far as its boxes are wide enough to see.

const ROW_HEIGHT = 20;
const NARROWEST_BOX = 1;
const NARROWEST_LABEL = 24;
// A change by this part of a cost has the strongest colour.
const FULL_CHANGE = 0.2;

// Strands that have come to the same function. A strand is some samples, followed as far as one
// node of the call tree: their `weight`, and the part of it that ends there as `own`.
class Box {
  #children;

  constructor(part, parent, strands, advance) {
    Object.assign(this, { part, parent, strands, advance });
    this.depth = parent ? parent.depth + 1 : 0;
    this.weight = strands.reduce((total, { weight }) => total.add(weight), new Weight());
  }

  get children() {
    return this.#children ?? this.branch(this.strands.flatMap(this.advance));
  }

  get path() {
    const parts = [];
    for (let box = this; box.parent; box = box.parent) parts.unshift(box.part);
    return parts;
  }

  // The box of a callee or a caller, which is empty if none of the samples go there.
  child(part) {
    return this.children.find((box) => box.part === part) ?? new Box(part, this, [], this.advance);
  }

  branch(strands) {
    const byPart = new Map();
    for (const strand of strands) {
      const { part } = strand.node;
      byPart.has(part) ? byPart.get(part).push(strand) : byPart.set(part, [strand]);
    }
    const boxes = [...byPart].map(([part, alike]) => new Box(part, this, alike, this.advance));
    return (this.#children = boxes.sort((one, other) => other.weight.cost - one.weight.cost));
  }
}

// The top box, of samples whose nodes weigh `own` and `total`.
function topBox(samples, { callers, focus }, { own, total }) {
  const whole = (node) => ({ node, weight: total[node.index], own: own[node.index] });
  const toCallees = ({ node }) => node.children.map(whole);
  const toCallers = ({ node, weight }) => (node.parent?.parent ? [{ node: node.parent, weight }] : []);
  const starts = focus ? samples.outermost((part) => part === focus) : [samples.nodes[0]];
  const top = new Box(focus ?? EVERYTHING, null, starts.map(whole), callers ? toCallers : toCallees);
  if (callers && !focus) {
    const sampled = samples.nodes.filter((node) => node.first < node.end);
    top.branch(sampled.map((node) => ({ node, weight: own[node.index], own: own[node.index] })));
  }
  return top;
}

class FlameGraph {
  #graph = byId("graph");
  #drawn = new Map();

  // `change` takes a function that alters the selection.
  constructor(change) {
    this.change = change;
    const graph = this.#graph;
    graph.onclick = ({ target }) => target.box && this.#zoom(target.box);
    graph.onmousemove = ({ target, clientX, clientY }) =>
      target.box && this.#describe(target.box, clientX, clientY);
    graph.onkeydown = (key) => this.#press(key);
    byId("callees").onclick = () => change((selection) => selection.turn(false));
    byId("callers").onclick = () => change((selection) => selection.turn(true));
    addEventListener("resize", () => this.#draw());
  }

  // `weights` are those before the zoom, and `whole` is the event's cost.
  draw({ event, zoom }, samples, weights, { matches, whole }) {
    Object.assign(this, { event, matches, whole });
    byId("callees").ariaPressed = !zoom.callers;
    byId("callers").ariaPressed = zoom.callers;
    const top = topBox(samples, zoom, weights);
    this.zoomed = this.cursor = zoom.path.reduce((box, part) => box.child(part), top);
    this.#draw();
  }

  #zoom(box) {
    this.change((selection) => (selection.zoom.path = box.path));
  }

  #draw() {
    const pixels = this.#graph.clientWidth;
    const boxes = document.createDocumentFragment();
    this.#drawn.clear();
    for (let above = this.zoomed.parent; above; above = above.parent) {
      boxes.appendChild(this.#place(above, 0, 1, pixels)).classList.add("above");
    }
    // An event that records no periods has only its samples to go by.
    const measure = this.zoomed.weight.cost ? "cost" : "samples";
    let deepest = 0;
    for (const pending = [[this.zoomed, 0, 1]]; pending.length; ) {
      let [box, left, width] = pending.pop();
      boxes.append(this.#place(box, left, width, pixels));
      deepest = Math.max(deepest, box.depth);
      for (const child of box.children) {
        const share = child.weight[measure] / this.zoomed.weight[measure];
        if (share * pixels >= NARROWEST_BOX) pending.push([child, left, share]);
        left += share;
      }
    }
    const style = `height:${(deepest + 1) * ROW_HEIGHT}px`;
    this.#graph.replaceChildren(element("div", { style }, boxes));
    this.#drawn.get(this.cursor)?.classList.add("cursor");
  }

  // From 0 to 1: how far a function's own cost moved in this box, in the direction of its verdict.
  #change({ part, strands }) {
    const verdict = this.event.verdicts[part.id];
    if (!verdict) return 0;
    const own = new Weight();
    for (const pending = [...strands]; pending.length; ) {
      const strand = pending.pop();
      if (strand.own) own.add(strand.own);
      const inlined = this.zoomed.advance(strand).filter((it) => it.own && it.node.part.kind.includes("inlined"));
      pending.push(...inlined);
    }
    const rise = (own.after - own.before) / (Math.max(own.after, own.before) || 1);
    return Math.min(Math.max(rise / (verdict === "higher" ? FULL_CHANGE : -FULL_CHANGE), 0), 1);
  }

  #place(box, left, width, pixels) {
    const { part } = box;
    const found = this.matches ? (this.matches(part) ? "match" : "miss") : "";
    const change = this.#change(box);
    const compared = this.event.runs ? `compared ${change ? this.event.verdicts[part.id] : ""}` : "";
    const drawn = element("div", {
      box,
      className: `box ${part.kind} ${found} ${compared}`,
      textContent: width * pixels >= NARROWEST_LABEL ? part.label : "",
      style:
        `left:${100 * left}%;width:${100 * width}%;top:${box.depth * ROW_HEIGHT}px;` +
        `--binary:${scatter(part.binary ?? "")};--function:${scatter(part.label)};` +
        (change ? `--strength:${10 + 60 * change}%` : ""),
    });
    this.#drawn.set(box, drawn);
    return drawn;
  }

  #describe({ part, weight }, x, y) {
    const { describe, runs, verdicts } = this.event;
    const place = [part.binary, part.kind.includes("inlined") && "inlined"].filter(Boolean);
    const figures = [`${percent(weight.cost, this.whole)} of all`, counted(weight.samples, "sample")];
    const lines = runs
      ? [`${describe(weight.before)} → ${describe(weight.after)}`, isFunction(part) && `Its own cost in all stacks is ${verdicts[part.id] ?? "within noise"}`]
      : [[...figures, describe(weight.cost)].join(" · ")];
    tip.show(x, y, span("name", part.label), span("dim", place.join(" · ")), ...lines.filter(Boolean));
  }

  #press(key) {
    if (key.altKey || key.ctrlKey || key.metaKey) return;
    const { cursor } = this;
    const visible = (boxes) => boxes.filter((box) => this.#drawn.has(box));
    const beside = visible(cursor.parent?.children ?? []);
    const moves = {
      ArrowUp: cursor.parent,
      ArrowDown: visible(cursor.children)[0],
      ArrowLeft: beside[beside.indexOf(cursor) - 1],
      ArrowRight: beside[beside.indexOf(cursor) + 1],
    };
    if (key.key === "Escape") this.change((selection) => selection.zoomOut());
    else if (key.key === "Enter" || key.key === " ") this.#zoom(cursor);
    else if (key.key in moves) this.#moveTo(moves[key.key] ?? cursor);
    else return;
    key.preventDefault();
  }

  #moveTo(box) {
    this.#drawn.get(this.cursor)?.classList.remove("cursor");
    this.cursor = box;
    const drawn = this.#drawn.get(box);
    if (!drawn) return;
    drawn.classList.add("cursor");
    drawn.scrollIntoView({ block: "nearest" });
    const { left, bottom } = drawn.getBoundingClientRect();
    this.#describe(box, left, bottom);
  }
}

// A number from 0 to 1 that depends only on the text, so that a function keeps its colour.
function scatter(text) {
  let hash = 7;
  for (let at = 0; at < text.length; at++) hash = (hash * 31 + text.charCodeAt(at)) % 1009;
  return (hash / 1009).toFixed(2);
}
