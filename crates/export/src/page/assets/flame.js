// The flame graph. The call tree is never changed: a view is grown from it, a level at a time, as
// far as its boxes are wide enough to see.

const ROW_HEIGHT = 20;
const NARROWEST_BOX = 1;
const NARROWEST_LABEL = 24;
const EVERYTHING = { kind: "thread", label: "all" };

// The boxes come depth first, as depth, part, samples and cost. Returns the nodes, root first.
function callTree(event, parts) {
  const node = (part, parent, samples, cost) => ({ part, parent, samples, cost, children: [] });
  const path = [node(EVERYTHING, null, event.samples, event.cost)];
  const nodes = [path[0]];
  for (let at = 0; at < event.boxes.length; at += 4) {
    const [depth, part, samples, cost] = event.boxes.slice(at, at + 4);
    path[depth + 1] = node(parts[part], path[depth], samples, cost);
    path[depth].children.push(path[depth + 1]);
    nodes.push(path[depth + 1]);
  }
  return nodes;
}

// The matching nodes that have none above them, so that recursion counts once.
function outermost(root, matches) {
  const found = [];
  for (const pending = [root]; pending.length; ) {
    const node = pending.pop();
    if (matches(node.part)) found.push(node);
    else node.children.forEach((child) => pending.push(child));
  }
  return found;
}

// A strand is some samples, followed as far as one node of the call tree.
const wholeStrand = (node) => ({ node, samples: node.samples, cost: node.cost });

function ownStrand(node) {
  const own = (key) => node[key] - sum(node.children.map((child) => child[key]));
  return { node, samples: own("samples"), cost: own("cost") };
}

const toCallees = ({ node }) => node.children.map(wholeStrand);
const toCallers = (strand) =>
  strand.node.parent?.parent ? [{ ...strand, node: strand.node.parent }] : [];

// Strands that have come to the same function.
class Box {
  #children;

  constructor(part, parent, strands, advance) {
    Object.assign(this, { part, parent, strands, advance });
    this.depth = parent ? parent.depth + 1 : 0;
    this.samples = sum(strands.map((strand) => strand.samples));
    this.cost = sum(strands.map((strand) => strand.cost));
  }

  get children() {
    return this.#children ?? this.branch(this.strands.flatMap(this.advance));
  }

  branch(strands) {
    const byPart = new Map();
    for (const strand of strands) {
      const { part } = strand.node;
      byPart.has(part) ? byPart.get(part).push(strand) : byPart.set(part, [strand]);
    }
    const boxes = [...byPart].map(([part, alike]) => new Box(part, this, alike, this.advance));
    return (this.#children = boxes.sort((one, other) => other.cost - one.cost));
  }
}

class FlameGraph {
  #graph = byId("graph");
  #drawn = new Map();
  #matches = null;

  constructor() {
    const graph = this.#graph;
    graph.onclick = ({ target }) => target.box && this.zoom(target.box);
    graph.onmousemove = ({ target, clientX, clientY }) =>
      target.box && this.#describe(target.box, clientX, clientY);
    graph.onkeydown = (key) => this.#press(key);
    byId("callees").onclick = () => this.#view(this.focused, false);
    byId("callers").onclick = () => this.#view(this.focused, true);
    byId("reset").onclick = () => this.reset();
    addEventListener("resize", () => this.#draw());
  }

  show(event, parts) {
    this.event = event;
    this.nodes = callTree(event, parts);
    const pruned = this.nodes.filter((node) => node.part.kind === "pruned");
    const kept = this.nodes.length - 1 - pruned.length;
    const share = percent(sum(pruned.map((node) => node.cost)), event.cost);
    this.isPruned = pruned.length > 0;
    byId("flame-pruned").textContent = this.isPruned
      ? `Pruned to the ${grouped(kept)} costliest of ${grouped(event.allBoxes)} boxes: ${share} ` +
        "of the cost ends in a (pruned) box. The figures in the table of functions are exact."
      : "";
    this.reset();
  }

  reset() {
    this.#view(null, false);
  }

  // Gathers the calls of one function from wherever they are.
  focus(part) {
    this.#view(part, part && this.towardsCallers);
  }

  zoomToThread(comm) {
    this.reset();
    this.zoom(this.root.children.find((box) => box.part.label === comm) ?? this.root);
  }

  zoom(box) {
    this.zoomed = this.cursor = box;
    byId("reset").disabled = !box.parent && !this.focused && !this.towardsCallers;
    this.#draw();
  }

  search(matches) {
    this.#matches = matches;
    const found = matches ? outermost(this.nodes[0], matches) : [];
    const share = percent(sum(found.map((node) => node.cost)), this.event.cost);
    const result = found.length ? `${this.isPruned ? "at least " : ""}${share} matches` : "no match";
    byId("matched").textContent = matches ? result : "";
    this.#draw();
  }

  #view(part, towardsCallers) {
    Object.assign(this, { focused: part, towardsCallers });
    byId("callees").ariaPressed = !towardsCallers;
    byId("callers").ariaPressed = towardsCallers;
    const starts = part ? outermost(this.nodes[0], (other) => other === part) : [this.nodes[0]];
    const advance = towardsCallers ? toCallers : toCallees;
    this.root = new Box(part ?? EVERYTHING, null, starts.map(wholeStrand), advance);
    if (towardsCallers && !part) {
      this.root.branch(this.nodes.map(ownStrand).filter((strand) => strand.samples > 0));
    }
    this.zoom(this.root);
  }

  #draw() {
    const pixels = this.#graph.clientWidth;
    const boxes = document.createDocumentFragment();
    this.#drawn.clear();
    for (let above = this.zoomed.parent; above; above = above.parent) {
      boxes.appendChild(this.#place(above, 0, 1, pixels)).classList.add("above");
    }
    // An event that records no periods has only its samples to go by.
    const weight = this.zoomed.cost ? "cost" : "samples";
    let deepest = 0;
    for (const pending = [[this.zoomed, 0, 1]]; pending.length; ) {
      let [box, left, width] = pending.pop();
      boxes.append(this.#place(box, left, width, pixels));
      deepest = Math.max(deepest, box.depth);
      for (const child of box.children) {
        const share = child[weight] / this.zoomed[weight];
        if (share * pixels >= NARROWEST_BOX) pending.push([child, left, share]);
        left += share;
      }
    }
    const style = `height:${(deepest + 1) * ROW_HEIGHT}px`;
    this.#graph.replaceChildren(element("div", { style }, boxes));
    this.#drawn.get(this.cursor)?.classList.add("cursor");
  }

  #place(box, left, width, pixels) {
    const { part } = box;
    const found = this.#matches ? (this.#matches(part) ? "match" : "miss") : "";
    const drawn = element("div", {
      box,
      className: `box ${part.kind} ${found}`,
      textContent: width * pixels >= NARROWEST_LABEL ? part.label : "",
      style:
        `left:${100 * left}%;width:${100 * width}%;top:${box.depth * ROW_HEIGHT}px;` +
        `--binary:${scatter(part.binary ?? "")};--function:${scatter(part.label)}`,
    });
    this.#drawn.set(box, drawn);
    return drawn;
  }

  #describe({ part, samples, cost }, x, y) {
    const place = [part.binary, part.kind.includes("inlined") && "inlined"].filter(Boolean);
    const figures = [percent(cost, this.event.cost), counted(samples, "sample")];
    tip.show(
      x,
      y,
      span("name", part.label),
      span("dim", place.join(" · ")),
      [...figures, this.event.describe(cost)].join(" · "),
    );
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
    if (key.key === "Escape") this.reset();
    else if (key.key === "Enter" || key.key === " ") this.zoom(cursor);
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
