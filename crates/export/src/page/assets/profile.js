// Draws the activity, the flame graph and the table from one selection, and says what that is.

const profile = data("profile");
const parts = profile.parts.map(([kind, label, binary], id) => ({ id, kind, label, binary }));
const activity = byId("lanes") && new Activity(change);
const flameGraph = new FlameGraph(change);
const functionTable = new FunctionTable(change, (part) => {
  change(() => selection.focus(part));
  byId("flame").scrollIntoView();
  byId("graph").focus({ preventScroll: true });
});
let selection;

function change(alter) {
  alter(selection);
  draw();
  // A sandboxed frame has no address of its own to keep.
  try {
    history.replaceState(null, "", selection.address(profile.events));
  } catch {}
}

// Whether a part is found by the search, or null if there is none.
function matcher(search) {
  const wanted = search.trim().toLowerCase();
  // Threads, and code with no symbol, go by their program's name, and would match all beneath them.
  const counts = (part) => isFunction(part) && (!part.kind.includes("unnamed") || wanted.startsWith("["));
  const found = new Set(parts.filter((part) => counts(part) && part.label.toLowerCase().includes(wanted)));
  return wanted ? (part) => found.has(part) : null;
}

function draw() {
  const { event, zoom, within } = selection;
  const samples = (event.tree ??= new Samples(event, parts));
  const everything = samples.only(samples.nodes);
  const earlier = within.map((step) => samples.maskOf(step)).reduce(both, everything);
  const mask = both(earlier, samples.maskOf(zoom));
  const unzoomed = samples.weigh(earlier, selection);
  const weights = zoom.focus || zoom.path.length ? samples.weigh(mask, selection) : unzoomed;
  const [selected, matches] = [weights.total[0], matcher(selection.search)];
  const whole = event.runs ? samples.weigh(everything, selection).total[0].cost : event.cost;
  const found = matches ? samples.outermost(matches) : [];

  activity?.draw(selection, samples, matches ? both(mask, samples.beneath(found)) : mask);
  flameGraph.draw(selection, samples, unzoomed, { matches, whole });
  const [rows, remark] = functionRows(samples, weights);
  functionTable.draw(selection, rows, { matches, whole: selected.cost, remark });
  byId("matched").textContent = matches ? matchWords(samples, found.map(({ index }) => weights.total[index]), selected, whole) : "";
  byId("flame-pruned").textContent = samples.isPruned ? prunedWords(samples, weights) : "";
  stateSelection(selected, whole);
}

// The rows of the table, and what to know of them. Those of all samples were summed before pruning.
function functionRows(samples, weights) {
  const { functions, allFunctions, runs } = selection.event;
  if (selection.isEverything && !runs) {
    const row = ([part, samples, own, total]) => ({ part: parts[part], own: { samples, cost: own }, total: { cost: total } });
    const pruned = `Pruned to the ${grouped(functions.length)} costliest of ${grouped(allFunctions)} functions.`;
    return [functions.map(row), functions.length < allFunctions ? pruned : ""];
  }
  const basis = runs ? "These are the selection's figures as sampled, with no verdicts." : "Shares are of the selection.";
  return [samples.functions(weights), samples.isPruned ? `${basis} They leave out what is in (pruned) boxes.` : basis];
}

function matchWords(samples, found, selected, whole) {
  if (!found.some((weight) => weight.samples)) return selection.isEverything ? "no match" : "no match in the selection";
  const [cost, least] = [sum(found.map((weight) => weight.cost)), samples.isPruned ? "at least " : ""];
  return selection.isEverything
    ? `${least}${percent(cost, whole)} of all matches`
    : `${least}${percent(cost, selected.cost)} of the selection matches (${percent(cost, whole)} of all)`;
}

function prunedWords(samples, { own, total }) {
  const pruned = samples.nodes.filter((node) => node.part.kind === "pruned");
  const share = percent(sum(pruned.map(({ index }) => own[index].cost)), total[0].cost);
  const [kept, all] = [samples.nodes.length - 1 - pruned.length, samples.event.allBoxes].map(grouped);
  return `Pruned to the ${kept} costliest of ${all} boxes: ${share} of the selection ends in a (pruned) box.`;
}

function zoomWords({ callers, focus, path }) {
  const labels = [focus, ...path].filter(Boolean).map((part) => part.label);
  const brief = labels.length > 3 ? [labels[0], "…", labels.at(-1)] : labels;
  return `${focus || !callers ? "under" : "in"} ${brief.join(callers ? " ← " : " → ")}`;
}

// A button for each thing that narrows the samples, which takes it away.
function chips() {
  const { event, time, threads, within, zoom, search } = selection;
  const chip = (words, remove, title = words) => {
    const onclick = () => {
      change(remove);
      (byId("chips").firstChild ?? byId("graph")).focus({ preventScroll: true });
    };
    return element("button", { onclick, title, ariaLabel: `Remove ${words}` }, words);
  };
  const unzoomed = { callers: zoom.callers, focus: null, path: [] };
  return [
    time && chip(spanWords(event, time), () => (selection.time = null), spanFlag(event, time)),
    threads.length && chip(laneWords(threads.map((lane) => event.lanes[lane])).join(" "), () => (selection.threads = [])),
    ...within.map((step, at) => chip(zoomWords(step), () => within.splice(at, 1))),
    (zoom.focus || zoom.path.length) && chip(zoomWords(zoom), () => (selection.zoom = unzoomed)),
    search.trim() && chip(`search: ${search.trim()}`, () => (selection.search = "")),
  ].filter(Boolean);
}

function stateSelection(selected, whole) {
  const { event, time, threads, search, side, zoom } = selection;
  const estimate = event.isThinned && (time || threads.length) ? "about " : "";
  const amount = event.runs
    ? `${event.describe(selected.before)} → ${event.describe(selected.after)}`
    : `${estimate}${counted(selected.samples, "sample")}, ${event.describe(selected.cost)}`;
  const share = selection.isEverything ? "All" : `${estimate}${percent(selected.cost, whole)}`;
  byId("selected").replaceChildren(element("b", {}, `${share} of ${event.name}`), `: ${amount}`);
  byId("chips").replaceChildren(...chips());
  byId("reset").disabled = !byId("chips").firstChild && !zoom.callers;
  if (byId("search").value !== search) byId("search").value = search;
  profile.events.forEach((other) => (other.button.ariaPressed = other === event));
  sides.forEach((button, at) => (button.ariaPressed = at === side));
}

for (const event of profile.events) {
  event.describe = (cost) => {
    if (event.unit === "ns") return quantity(cost / 1e9, "s");
    return cost < 1000 ? counted(Math.round(cost), event.unit.slice(0, -1)) : quantity(cost, event.unit);
  };
  event.button = element(
    "button",
    { onclick: () => change(() => (selection = selection.forEvent(event))) },
    `${event.name} `,
    span("dim", counted(event.samples, "sample")),
  );
  byId("events").append(event.button);
}
byId("events").hidden = profile.events.length < 2;

const sides = ["before", "after"].map(byId).filter(Boolean);
sides.forEach((button, side) => (button.onclick = () => change(() => (selection.side = side))));
byId("reset").onclick = () => change(() => (selection = new Selection(selection.event)));
byId("search").oninput = () => change(() => (selection.search = byId("search").value));
addEventListener("keydown", (key) => {
  if (key.key === "/" && key.target !== byId("search")) {
    key.preventDefault();
    byId("search").focus();
  }
});

function followAddress() {
  selection = Selection.ofAddress(location.hash, profile.events, parts);
  draw();
}
addEventListener("hashchange", followAddress);
followAddress();
