// An event's samples: a call tree whose nodes say in which thread, and when, their own were taken.
// Stacks are chosen by a mask, which has a 1 for each node whose own samples count.

const EVERYTHING = { kind: "thread", label: "all" };
const isFunction = ({ kind }) => /^(user|kernel)/.test(kind);

// `before` and `after` are for a comparison, in which `cost` is that of the side that is shown.
class Weight {
  samples = 0;
  cost = 0;
  before = 0;
  after = 0;

  add(other) {
    this.samples += other.samples;
    this.cost += other.cost;
    this.before += other.before;
    this.after += other.after;
    return this;
  }
}

class Samples {
  // The boxes come depth first, each as depth, part and number of cells, then those cells.
  constructor(event, parts) {
    this.event = event;
    const { boxes } = event;
    const path = [{ index: 0, part: EVERYTHING, parent: null, children: [], first: 0, end: 0 }];
    this.nodes = [path[0]];
    for (let at = 0; at < boxes.length; at += 3 + 3 * boxes[at + 2]) {
      const [part, parent, first] = [parts[boxes[at + 1]], path[boxes[at]], at + 3];
      const end = first + 3 * boxes[at + 2];
      const node = { index: this.nodes.length, part, parent, children: [], first, end };
      parent.children.push(node);
      this.nodes.push((path[boxes[at] + 1] = node));
    }
    this.isPruned = this.nodes.some((node) => node.part.kind === "pruned");
  }

  // The matching nodes that have none above them, so that recursion counts once.
  outermost(matches) {
    const found = [];
    for (const pending = [this.nodes[0]]; pending.length; ) {
      const node = pending.pop();
      if (matches(node.part)) found.push(node);
      else node.children.forEach((child) => pending.push(child));
    }
    return found;
  }

  // The mask of some nodes and of all beneath them.
  beneath(tops) {
    const mask = this.only(tops);
    this.nodes.forEach(({ index, parent }) => parent && (mask[index] |= mask[parent.index]));
    return mask;
  }

  only(nodes) {
    const mask = new Uint8Array(this.nodes.length);
    nodes.forEach(({ index }) => (mask[index] = 1));
    return mask;
  }

  // The mask of a box: the end of `path`, going to callees or callers from `focus` or from the top.
  maskOf({ focus, callers, path }) {
    let starts = focus ? this.outermost((part) => part === focus) : [this.nodes[0]];
    if (!callers || !path.length) {
      for (const part of path) {
        starts = starts.flatMap((node) => node.children.filter((child) => child.part === part));
      }
      return this.beneath(starts);
    }
    const follows = (node) => path.every((part) => node?.part === part && ((node = node.parent), true));
    return focus
      ? this.beneath(starts.filter((node) => follows(node.parent)))
      : this.only(this.nodes.filter(follows));
  }

  // Calls `visit` with the node, lane, slice, samples and cost of each cell under a mask.
  each(mask, visit) {
    const { boxes, slices } = this.event;
    for (const node of this.nodes) {
      for (let at = node.first; mask[node.index] && at < node.end; at += 3) {
        visit(node, Math.floor(boxes[at] / slices), boxes[at] % slices, boxes[at + 1], boxes[at + 2]);
      }
    }
  }

  // Each node's own and total weight, of the samples under a mask in the selected threads and time.
  weigh(mask, selection) {
    const { runs } = this.event;
    const own = this.nodes.map(() => new Weight());
    this.each(mask, ({ index }, lane, slice, samples, cost) => {
      if (runs) own[index][lane ? "after" : "before"] += cost /= runs[lane];
      if (runs ? lane !== selection.side : !selection.holds(lane, slice)) return;
      own[index].samples += samples;
      own[index].cost += cost;
    });
    const total = own.map((weight) => new Weight().add(weight));
    this.nodes.toReversed().forEach(({ index, parent }) => parent && total[parent.index].add(total[index]));
    return { own, total };
  }

  // Each function's own and total weight. An inlined one's own goes to the function that holds it.
  functions({ own, total }) {
    const rows = new Map();
    const row = (part) => rows.get(part) ?? rows.set(part, { part, own: new Weight(), total: new Weight() }).get(part);
    const [path, onPath] = [[], new Map()];
    for (const node of this.nodes) {
      const { samples, before, after } = total[node.index];
      if (!isFunction(node.part) || !(samples || before || after)) continue;
      while (path.length && path.at(-1) !== node.parent) {
        const { part } = path.pop();
        onPath.set(part, onPath.get(part) - 1);
      }
      if (!onPath.get(node.part)) row(node.part).total.add(total[node.index]);
      onPath.set(node.part, (onPath.get(node.part) ?? 0) + 1);
      path.push(node);
      const holder = path.findLast(({ part }) => !part.kind.includes("inlined")) ?? node;
      row(holder.part).own.add(own[node.index]);
    }
    return [...rows.values()];
  }
}

const both = (one, other) => one.map((bit, index) => bit & other[index]);
