// A small chart of points, drawn at the width that it will have so that its text stays legible.
import { number, svg } from "./dom.js";

const [HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [220, 62, 18, 10, 40];
const TICKS = 4;

/** Round ticks that cover these values and 0. */
function ticksFor(values) {
  const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
  const rough = (high - low || 1) / TICKS;
  const gap = [1, 2, 5, 10].map((size) => size * 10 ** Math.floor(Math.log10(rough))).find((size) => size >= rough);
  const [first, last] = [Math.floor(low / gap), Math.max(Math.ceil(high / gap), Math.floor(low / gap) + 1)];
  return Array.from({ length: last - first + 1 }, (_, index) => (first + index) * gap);
}

/** `points` are [x, y, class]. The first stands out. */
export function scatter(points, xTitle, yTitle, width) {
  const known = points.filter(([x, y]) => x != null && y != null);
  const [xs, ys] = [0, 1].map((axis) => ticksFor(known.map((point) => point[axis])));
  const along = (ticks, from, to) => (value) => from + ((value - ticks[0]) / (ticks.at(-1) - ticks[0])) * (to - from);
  const [x, y] = [along(xs, LEFT, width - RIGHT), along(ys, HEIGHT - BOTTOM, TOP)];
  const short = (value) => (Math.abs(value) < 1e4 ? number(value) : value.toLocaleString("en", { notation: "compact" }));
  const text = (words, attributes) => svg("text", { "text-anchor": "middle", ...attributes }, words);
  return svg("svg", { class: "chart", viewBox: `0 0 ${width} ${HEIGHT}`, role: "img", "aria-label": `${yTitle} against ${xTitle}` },
    ys.map((tick) => [
      svg("line", { x1: LEFT, x2: width - RIGHT, y1: y(tick), y2: y(tick) }),
      text(short(tick), { x: LEFT - 8, y: y(tick) + 4, "text-anchor": "end" }),
    ]),
    xs.map((tick) => text(short(tick), { x: x(tick), y: HEIGHT - BOTTOM + 17 })),
    text(xTitle, { x: (LEFT + width - RIGHT) / 2, y: HEIGHT - 4 }),
    text(yTitle, { transform: `translate(11 ${(TOP + HEIGHT - BOTTOM) / 2}) rotate(-90)` }),
    known.map((point, index) => svg("circle", { cx: x(point[0]), cy: y(point[1]), r: index ? 4 : 6, class: point[2] ?? "" })).reverse());
}
