// Ties the activity, the flame graph and the table to one event and one search.

const profile = data("profile");
const parts = profile.parts.map(([kind, label, binary]) => ({ kind, label, binary }));
const flameGraph = new FlameGraph();
const functionTable = new FunctionTable((part) => reveal(() => flameGraph.focus(part)));

function reveal(change) {
  change();
  byId("flame").scrollIntoView();
  byId("graph").focus({ preventScroll: true });
}

function search() {
  const wanted = byId("search").value.trim().toLowerCase();
  // Threads, and code with no symbol, go by their program's name, and would match all beneath them.
  const isFunction = ({ kind }) =>
    /^(user|kernel)/.test(kind) && (!kind.includes("unnamed") || wanted.startsWith("["));
  const isFound = (part) => isFunction(part) && part.label.toLowerCase().includes(wanted);
  const found = new Set(parts.filter(isFound));
  const matches = wanted ? (part) => found.has(part) : null;
  flameGraph.search(matches);
  functionTable.search(matches);
}

function showEvent(event) {
  profile.events.forEach((other) => (other.button.ariaPressed = other === event));
  if (event.activity) drawActivity(event, (comm) => reveal(() => flameGraph.zoomToThread(comm)));
  flameGraph.show(event, parts);
  functionTable.show(event, parts);
  search();
}

for (const event of profile.events) {
  event.describe = (cost) =>
    event.unit === "ns" ? quantity(cost / 1e9, "s") : quantity(cost, event.unit);
  event.button = element(
    "button",
    { onclick: () => showEvent(event) },
    `${event.name} `,
    span("dim", `${counted(event.samples, "sample")} · ${event.describe(event.cost)}`),
  );
  byId("events").append(event.button);
}

byId("search").oninput = search;
addEventListener("keydown", (key) => {
  if (key.key === "/" && key.target !== byId("search")) {
    key.preventDefault();
    byId("search").focus();
  }
});
showEvent(profile.events.reduce((most, event) => (event.samples > most.samples ? event : most)));
