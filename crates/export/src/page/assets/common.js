// What every section uses. The scripts are joined into one module, with this one first.

const byId = (id) => document.getElementById(id);
const data = (id) => JSON.parse(byId(`${id}-data`).textContent);
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

// Strings among the children become text nodes, so no name is ever read as markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => made.setAttribute(name, value));
  made.append(...children);
  return made;
}

const span = (className, ...children) => element("span", { className }, ...children);
const grouped = (number) => number.toLocaleString("en-US");
const counted = (number, noun) => `${grouped(number)} ${noun}${number === 1 ? "" : "s"}`;

function percent(part, whole) {
  const share = whole ? (100 * part) / whole : 0;
  return share > 0 && share < 0.005 ? "<0.01%" : `${share.toFixed(2)}%`;
}

// Three digits, with an SI prefix where the unit takes one.
function quantity(value, unit) {
  const rounded = Number(value.toPrecision(3));
  const isSi = ["s", "s/s", "Hz", "B/s"].includes(unit);
  const least = unit === "s" || unit === "s/s" ? -3 : 0;
  const most = unit === "%" || unit === "s" ? 0 : 5;
  const thousands = rounded ? Math.floor(Math.log10(Math.abs(rounded)) / 3) : 0;
  const step = Math.min(Math.max(thousands, least), most);
  const digits = Number((rounded / 1000 ** step).toPrecision(3));
  const prefix = ["n", "µ", "m", "", "k", "M", "G", "T", "P"][step + 3];
  if (isSi) return `${digits} ${prefix}${unit}`;
  return `${digits}${prefix}${/^[%/]|^$/.test(unit) ? "" : " "}${unit}`;
}

// The multiple of 1, 2 or 5 that cuts `length` into at most `most` parts.
function roundStep(length, most) {
  const decade = 10 ** Math.floor(Math.log10(length / most));
  return [1, 2, 5, 10].map((factor) => factor * decade).find((step) => step * most >= length);
}

function multiples(step, from, to) {
  const first = Math.ceil(from / step - 1e-9);
  const length = Math.floor(to / step + 1e-9) - first + 1;
  return Array.from({ length }, (_, index) => (first + index) * step);
}

// A time, with as many digits as tell it from one that is `step` seconds away.
function moment(seconds, step) {
  const [scale, unit] = seconds >= 1 || step >= 1 ? [1, "s"] : [1e3, "ms"];
  const decimals = Math.ceil(-Math.log10(step * scale) - 1e-9);
  return `${(seconds * scale).toFixed(Math.min(Math.max(decimals, 0), 9))} ${unit}`;
}

function timeAxis(seconds) {
  const step = roundStep(seconds, 8);
  const ticks = multiples(step, 0, seconds * 0.92).map((time) =>
    element("span", { style: `left:${(100 * time) / seconds}%` }, moment(time, step)),
  );
  return element("div", { className: "ticks" }, ...ticks);
}

// How far across an element the pointer is, from 0 to just under 1.
function across(target, pointer) {
  const { left, width } = target.getBoundingClientRect();
  return Math.min(Math.max((pointer.clientX - left) / width, 0), 0.9999);
}

const tip = {
  show(x, y, ...lines) {
    const box = byId("tip");
    box.replaceChildren(...lines.map((line) => element("div", {}, line)));
    box.hidden = false;
    const left = Math.min(x + 14, document.documentElement.clientWidth - box.offsetWidth - 8);
    const fitsBelow = y + 18 + box.offsetHeight < innerHeight;
    box.style.left = `${Math.max(left, 8)}px`;
    box.style.top = `${Math.max(fitsBelow ? y + 18 : y - box.offsetHeight - 24, 8)}px`;
  },
  hide() {
    byId("tip").hidden = true;
  },
};

// This runs before the handlers of the elements, which may show the tip again.
addEventListener(
  "mousemove",
  ({ target, clientX, clientY }) => {
    const text = target.dataset?.tip;
    text ? tip.show(clientX, clientY, text) : tip.hide();
  },
  { capture: true },
);
addEventListener("wheel", tip.hide, { passive: true });
addEventListener("focusout", tip.hide);

// The arrow keys step through the parts of a picture that have tips.
for (const picture of document.querySelectorAll(".steps")) {
  const steps = [...picture.querySelectorAll("[data-tip]")];
  let at = 0;
  const show = (next) => {
    steps[at]?.classList.remove("cursor");
    at = Math.min(Math.max(next, 0), steps.length - 1);
    if (!steps[at]) return;
    steps[at].classList.add("cursor");
    const { left, bottom } = steps[at].getBoundingClientRect();
    tip.show(left, bottom, steps[at].dataset.tip);
  };
  picture.onfocus = () => picture.matches(":focus-visible") && show(at);
  picture.onkeydown = (key) => {
    const next = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: Infinity }[key.key];
    if (next === undefined || key.altKey) return;
    key.preventDefault();
    show(next);
  };
}

// The address holds the selection, so the links to sections leave it alone.
for (const link of document.querySelectorAll("nav a")) {
  link.onclick = (click) => {
    click.preventDefault();
    const section = Object.assign(byId(link.getAttribute("href").slice(1)), { tabIndex: -1 });
    section.scrollIntoView();
    section.focus({ preventScroll: true });
  };
}

byId("theme").onclick = () => {
  const { style } = document.documentElement;
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  style.colorScheme = (style.colorScheme || preferred) === "dark" ? "light" : "dark";
};
