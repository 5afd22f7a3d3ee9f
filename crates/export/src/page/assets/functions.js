// The table of the selection's functions, which can be sorted and is narrowed by the search.

const FIRST_ROWS = 25;

class FunctionTable {
  #shown = FIRST_ROWS;

  // `change` takes a function that alters the selection, and `choose` a function's part.
  constructor(change, choose) {
    Object.assign(this, { change, choose });
  }

  // `rows` have each function's `own` and `total` weight, and `whole` is the selection's cost.
  draw(selection, rows, { matches, whole, remark }) {
    Object.assign(this, { selection, whole, remark });
    this.rows = rows.filter((row) => !matches || matches(row.part));
    this.#shown = FIRST_ROWS;
    this.#draw();
  }

  // Each has its title, its class, the value that it sorts by, and its content for that value.
  #columns() {
    const { describe, runs } = this.selection.event;
    const share = (cost) => {
      const style = `--share:${(100 * cost) / (this.whole || 1)}%`;
      return element("span", { className: "share", style }, percent(cost, this.whole));
    };
    const signed = (change) => `${change < 0 ? "-" : "+"}${describe(Math.abs(change))}`;
    const link = (label, { part }) =>
      element("button", { className: `link ${part.kind}`, onclick: () => this.choose(part) }, label);
    const figures = runs
      ? [
          ["Self before", "number", ({ own }) => own.before, describe],
          ["Self change", "number", ({ own }) => own.after - own.before, signed],
          ["Total before", "number", ({ total }) => total.before, describe],
          ["Total change", "number", ({ total }) => total.after - total.before, signed],
        ]
      : [
          ["Self", "number", ({ own }) => own.cost, share],
          ["Total", "number", ({ total }) => total.cost, share],
          ["Samples", "number", ({ own }) => own.samples, grouped],
        ];
    const binary = ["Binary", "dim whole", ({ part }) => part.binary ?? "unknown", String];
    return [...figures, ["Function", "name wide", ({ part }) => part.label, link], binary];
  }

  #heading([title, className], column, direction) {
    return sortHeading(element("th", { className }, title), direction, (next) => {
      this.change((selection) => (selection.sort = [column, next]));
      byId("function-table").querySelectorAll("th button")[column].focus();
    });
  }

  #draw() {
    const columns = this.#columns();
    const { sort } = this.selection;
    const isKnown = sort && columns.some((_, column) => column === Number(sort[0]));
    const [by, direction] = isKnown ? [Number(sort[0]), sort[1]] : [0, "descending"];
    const [sign, value] = [direction === "ascending" ? 1 : -1, columns[by][2]];
    const rising = (one, other) => one.localeCompare?.(other, "en") ?? one - other;
    const order = (one, other) => sign * rising(value(one), value(other)) || other.total.cost - one.total.cost;
    const headings = columns.map((it, column) => this.#heading(it, column, column === by ? direction : null));
    const cells = (row) =>
      columns.map(([, className, value, content]) => element("td", { className }, content(value(row), row)));
    const rows = this.rows.toSorted(order).slice(0, this.#shown).map((row) => element("tr", {}, ...cells(row)));
    const head = element("thead", {}, element("tr", {}, ...headings));
    const table = element("table", { className: "sortable" }, head, element("tbody", {}, ...rows));
    byId("function-table").replaceChildren(
      element("div", { className: "scroll" }, table),
      this.#footnote(this.rows.length - rows.length),
    );
    fit(table);
  }

  #footnote(unseen) {
    const onclick = () => {
      const first = this.#shown;
      this.#shown *= 4;
      this.#draw();
      byId("function-table").querySelectorAll("tbody button")[first].focus();
    };
    return element(
      "p",
      { className: "note" },
      unseen ? element("button", { onclick }, `More (${grouped(unseen)})`) : "",
      `${this.remark} Choose a function to see all its callees, or its callers, in the flame graph.`,
    );
  }
}
