// Building pages. Strings only ever become text nodes, so nothing that anyone wrote can become markup.

/** An element from a tag with classes, as in "p.note", then optional properties, then children. */
export function el(tag, ...rest) {
  const [name, ...classes] = tag.split(".");
  const node = document.createElement(name);
  node.classList.add(...classes);
  if (rest[0]?.constructor === Object) Object.assign(node, rest.shift());
  return fill(node, rest);
}

/** Replace a node's children. Lists are flattened, and what is null or false is left out. */
export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}

export function svg(name, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
  return fill(node, children);
}

export const card = (title, ...children) => el("section.card", title ? el("h2", title) : null, children);
export const button = (label, onclick, look = "") => el(`button${look}`, { type: "button", onclick }, label);
export const paragraphs = (text) => text.split(/\n\s*\n/).filter((part) => part.trim()).map((part) => el("p", part));
export const figures = (pairs) => pairs.map(([label, value]) => el("div", el("dt", label), el("dd", value)));
export const count = (many, noun, plural = `${noun}s`) => `${many} ${many === 1 ? noun : plural}`;

export function table(headings, rows) {
  const head = el("thead", el("tr", headings.map((heading) => el("th", { scope: "col" }, heading))));
  return el("div.scroll", el("table", head, el("tbody", rows.map((row) => el("tr", row.map((cell) => el("td", cell)))))));
}

/** About four figures, for a number or a list of them. What was not measured is a dash. */
export function number(value) {
  if (Array.isArray(value)) return value.map(number).join(", ");
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value !== "number") return value ?? "–";
  const size = Math.abs(value);
  if (size && (size < 1e-4 || size >= 1e12)) return value.toExponential(3).replace(/\.?0+e/, "e").replace(/^-/, "−");
  const digits = size < 1000 ? { maximumSignificantDigits: 4 } : { maximumFractionDigits: 0 };
  return (value + 0).toLocaleString("en", digits).replace("-", "−");
}

export const money = (amount, currency) => `${currency}${/\p{L}$/u.test(currency) ? " " : ""}${amount.toFixed(2)}`;

/** A typed number, with a point or a comma for its decimal mark. NaN for anything else, and for an unclear 1,000. */
export function typedNumber(text) {
  const plain = text.trim().replace("−", "-");
  if (/^[-+]?[1-9]\d{0,2},\d{3}$/.test(plain)) return NaN;
  return /^[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?$/i.test(plain) ? Number(plain.replace(",", ".")) : NaN;
}

/** The bar at the top of the page. With no words, it goes. */
export function alertWith(words) {
  Object.assign(document.getElementById("alert"), { textContent: words ?? "", hidden: !words });
}
