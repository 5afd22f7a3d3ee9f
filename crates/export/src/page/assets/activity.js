// One lane for each thread, or for each name of threads, all to one scale.

function drawActivity(event, zoomToThread) {
  const { start, seconds, lanes } = event.activity;
  const highest = Math.max(1, ...lanes.flatMap((lane) => lane.costs));

  function chart({ comm, costs }, index) {
    const steps = costs.map((cost, slice) => `V${1 - cost / highest}H${slice + 1}`);
    const drawing = shape(
      "svg",
      { viewBox: `0 0 ${costs.length} 1`, preserveAspectRatio: "none", "aria-hidden": true },
      shape("path", { d: `M0 1${steps.join("")}V1Z`, fill: `var(--series-${index})` }),
    );
    drawing.onmousemove = (pointer) => {
      const slice = Math.floor(across(drawing, pointer) * costs.length);
      const [from, to] = [slice, slice + 1].map((edge) => (edge * seconds) / costs.length);
      tip.show(
        pointer.clientX,
        pointer.clientY,
        span("name", comm ?? "others"),
        `${event.describe(costs[slice])}, from ${quantity(from, "s")} to ${quantity(to, "s")}`,
        span("dim", `--time ${(start + from).toFixed(6)},${(start + to).toFixed(6)}`),
      );
    };
    return drawing;
  }

  const rows = lanes.flatMap((lane, index) => [
    element(
      "button",
      { className: "link", disabled: lane.comm === null, onclick: () => zoomToThread(lane.comm) },
      `${lane.comm ?? "others"} `,
      span("dim", lane.threads),
    ),
    chart(lane, index),
    span("number", percent(sum(lane.costs), event.cost)),
  ]);
  byId("lanes").replaceChildren(...rows, span(""), timeAxis(seconds));
}
