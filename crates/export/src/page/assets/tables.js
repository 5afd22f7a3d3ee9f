// Lets every table be sorted both ways, and stacks the cells of one that is too wide to see.

// A heading that sorts. Numbers start with the largest, and a second click turns the order round.
function sortHeading(heading, direction, sort) {
  const usual = heading.classList.contains("number") ? "descending" : "ascending";
  const opposite = { ascending: "descending", descending: "ascending" };
  heading.ariaSort = direction;
  const onclick = () => sort(opposite[heading.ariaSort] ?? usual);
  heading.replaceChildren(element("button", { className: "link", onclick }, heading.textContent));
  return heading;
}

function makeSortable(headings, rows, cellsOf) {
  const rising = (one, other) => {
    if (!one.dataset.order || !other.dataset.order) {
      return one.textContent.localeCompare(other.textContent, "en", { numeric: true });
    }
    return Number(BigInt(one.dataset.order) - BigInt(other.dataset.order));
  };
  const sort = (column, direction) => {
    headings.forEach((heading, at) => (heading.ariaSort = at === column ? direction : null));
    const sign = direction === "ascending" ? 1 : -1;
    const order = (one, other) => sign * rising(cellsOf(one)[column], cellsOf(other)[column]);
    rows[0].parentNode.append(...rows.toSorted(order));
  };
  headings.forEach((heading, column) => {
    if (rows.length < 2 || heading.children.length || !heading.textContent) return;
    sortHeading(heading, null, (direction) => sort(column, direction));
  });
}

function fit(table) {
  table.classList.remove("stacked");
  if (table.offsetWidth <= table.parentNode.clientWidth + 1) return;
  const titles = [...table.tHead.rows[0].cells].map((it) => (it.matches(".axis") ? "" : it.textContent));
  for (const row of table.tBodies[0].rows) {
    [...row.cells].forEach((cell, column) => titles[column] && (cell.dataset.title = titles[column]));
  }
  table.classList.add("stacked");
}

const fitTables = () => document.querySelectorAll("table.sortable").forEach(fit);

for (const table of document.querySelectorAll("table.sortable")) {
  makeSortable([...table.tHead.rows[0].cells], [...table.tBodies[0].rows], (row) => row.cells);
}
for (const list of document.querySelectorAll(".rows")) {
  const [headings, ...rows] = list.children;
  makeSortable([...headings.children], rows, (row) => row.firstChild.children);
}
fitTables();
addEventListener("resize", fitTables);
document.fonts.ready.then(fitTables);
addEventListener("toggle", ({ target }) => target.querySelectorAll("table.sortable").forEach(fit), { capture: true });
