// The table of functions, which can be sorted and is narrowed by the search.

const FIRST_ROWS = 25;

class FunctionTable {
  #order = "Self";
  #shown = FIRST_ROWS;
  #matches = null;

  constructor(choose) {
    const share = (cost) => {
      const style = `--share:${(100 * cost) / (this.event.cost || 1)}%`;
      return element("span", { className: "share", style }, percent(cost, this.event.cost));
    };
    const link = (part) =>
      element("button", { className: `link ${part.kind}`, onclick: () => choose(part) }, part.label);
    const falling = (key) => (one, other) => other[key] - one[key];
    const alphabetical = (key) => (one, other) =>
      (one.part[key] ?? "").localeCompare(other.part[key] ?? "", "en");
    // Each has its class, its content and its order.
    this.columns = {
      Self: ["number", (row) => share(row.own), falling("own")],
      Total: ["number", (row) => share(row.total), falling("total")],
      Samples: ["number", (row) => grouped(row.samples), falling("samples")],
      Function: ["name wide", (row) => link(row.part), alphabetical("label")],
      Binary: ["dim whole", (row) => row.part.binary ?? "unknown", alphabetical("binary")],
    };
  }

  show(event, parts) {
    this.event = event;
    const row = ([part, samples, own, total]) => ({ part: parts[part], samples, own, total });
    this.rows = event.functions.map(row);
  }

  search(matches) {
    this.#matches = matches;
    this.#shown = FIRST_ROWS;
    this.#draw();
  }

  #heading(title, className) {
    const onclick = () => {
      this.#order = title;
      this.#draw();
      byId(`sort-${title}`).focus();
    };
    const direction = className === "number" ? "descending" : "ascending";
    const ariaSort = title === this.#order ? direction : null;
    const button = element("button", { id: `sort-${title}`, className: "link", onclick }, title);
    return element("th", { className, ariaSort }, button);
  }

  #draw() {
    const columns = Object.entries(this.columns);
    const found = this.rows.filter((row) => !this.#matches || this.#matches(row.part));
    found.sort(this.columns[this.#order][2]);
    const headings = columns.map(([title, [className]]) => this.#heading(title, className));
    const cells = (row) =>
      columns.map(([, [className, content]]) => element("td", { className }, content(row)));
    const rows = found.slice(0, this.#shown).map((row) => element("tr", {}, ...cells(row)));
    const head = element("thead", {}, element("tr", {}, ...headings));
    const table = element("table", {}, head, element("tbody", {}, ...rows));
    byId("function-table").replaceChildren(
      element("div", { className: "scroll" }, table),
      this.#footnote(found.length - rows.length),
    );
  }

  #footnote(unseen) {
    const onclick = () => {
      const first = this.#shown;
      this.#shown *= 4;
      this.#draw();
      byId("function-table").querySelectorAll("tbody button")[first].focus();
    };
    const [kept, all] = [this.rows.length, this.event.allFunctions];
    return element(
      "p",
      { className: "note" },
      unseen ? element("button", { onclick }, `More (${grouped(unseen)})`) : "",
      "Choose a function to see all its callees, or its callers, in the flame graph.",
      kept < all ? ` Pruned to the ${grouped(kept)} costliest of ${grouped(all)} functions.` : "",
    );
  }
}
