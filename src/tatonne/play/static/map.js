// Gather-Trade-Build's map. What is in sight is bright, what was seen earlier is dim, and the rest is unknown.
import { el } from "./dom.js";

const [SIGHT, SPAN] = [5, 11];
const MOST_ACROSS = innerWidth < 600 ? 17 : 25; // a larger map scrolls with the worker
const PIXELS = 40; // of a cell on the canvas, which CSS then scales
const COLOURS = { unknown: "#aeb6bf", land: "#f3f0e4", water: "#8ec5ea", stone: "#62686f", wood: "#2f7d3a", me: "#0072b2", other: "#d55e00" };

const polygon = (...corners) => new Path2D(`M${corners.join("L")}Z`);
const SHAPES = {
  stone: polygon([0.5, 0.12], [0.85, 0.31], [0.85, 0.69], [0.5, 0.88], [0.15, 0.69], [0.15, 0.31]),
  wood: polygon([0.5, 0.06], [0.88, 0.74], [0.58, 0.74], [0.58, 0.94], [0.42, 0.94], [0.42, 0.74], [0.12, 0.74]),
  house: polygon([0.5, 0.04], [0.98, 0.46], [0.86, 0.46], [0.86, 0.94], [0.14, 0.94], [0.14, 0.46], [0.02, 0.46]),
  worker: new Path2D("M0.12,0.5a0.38,0.38 0 1 0 0.76,0a0.38,0.38 0 1 0 -0.76,0"),
};
/** By the server's symbol: the shape, its colour, and whether it is filled. Workers are @ and &. */
const LOOKS = {
  S: ["stone", "stone", true], s: ["stone", "stone", false], W: ["wood", "wood", true], w: ["wood", "wood", false],
  H: ["house", "me", true], h: ["house", "other", true], "@": ["worker", "me", true], "&": ["worker", "other", true],
};

function paint(pen, symbol, row, column) {
  pen.setTransform(PIXELS, 0, 0, PIXELS, column * PIXELS, row * PIXELS);
  const isWorker = "@&".includes(symbol);
  pen.fillStyle = symbol === "~" ? COLOURS.water : COLOURS.land;
  if (!isWorker) pen.fillRect(0, 0, 1, 1);
  if (!LOOKS[symbol]) return;
  const [shape, colour, isFilled] = LOOKS[symbol];
  Object.assign(pen, { fillStyle: COLOURS[colour], strokeStyle: isWorker ? "white" : COLOURS[colour], lineWidth: isWorker ? 0.1 : 0.05 });
  if (isFilled) pen.fill(SHAPES[shape]);
  if (isWorker || !isFilled) pen.stroke(SHAPES[shape]);
}

export function legend() {
  const names = { "@": "you", "&": "others", S: "stone", W: "wood", w: "regrowing", H: "your house", h: "another's", "~": "water" };
  return el("div.legend", Object.entries(names).map(([symbol, name]) => {
    const icon = el("canvas", { width: PIXELS, height: PIXELS });
    paint(icon.getContext("2d"), symbol, 0, 0);
    return el("span", icon, name);
  }));
}

export class WorldMap {
  #size;
  #across;
  #remembered = new Map();
  #worker = [0, 0]; // on the canvas, in cells

  constructor(size) {
    [this.#size, this.#across] = [size, size.map((length) => Math.min(length, MOST_ACROSS))];
    this.node = el("canvas.map", { height: this.#across[0] * PIXELS, width: this.#across[1] * PIXELS, role: "img", ariaLabel: "The map" });
  }

  draw({ row, column, window, others }) {
    const at = (spot) => [row + Math.floor(spot / SPAN) - SIGHT, column + (spot % SPAN) - SIGHT];
    [...window].forEach((symbol, spot) => symbol !== "#" && this.#remembered.set(String(at(spot)), symbol));
    const [top, left] = [row, column].map((place, axis) =>
      Math.min(Math.max(place - Math.floor(this.#across[axis] / 2), 0), this.#size[axis] - this.#across[axis]));
    const pen = this.node.getContext("2d");
    pen.resetTransform();
    pen.fillStyle = COLOURS.unknown;
    pen.fillRect(0, 0, this.node.width, this.node.height);
    for (let down = 0; down < this.#across[0]; down++) {
      for (let along = 0; along < this.#across[1]; along++) {
        const symbol = this.#remembered.get(String([top + down, left + along]));
        pen.globalAlpha = Math.max(Math.abs(top + down - row), Math.abs(left + along - column)) > SIGHT ? 0.45 : 1;
        if (symbol) paint(pen, symbol, down, along);
      }
    }
    pen.globalAlpha = 1;
    for (const [itsRow, itsColumn] of others.map(at)) paint(pen, "&", itsRow - top, itsColumn - left);
    this.#worker = [row - top, column - left];
    paint(pen, "@", ...this.#worker);
  }

  /** Which way a touch lies from the worker; null on the worker itself. */
  directionOf({ clientX, clientY }) {
    const box = this.node.getBoundingClientRect();
    const down = ((clientY - box.top) / box.height) * this.#across[0] - this.#worker[0] - 0.5;
    const along = ((clientX - box.left) / box.width) * this.#across[1] - this.#worker[1] - 0.5;
    if (Math.max(Math.abs(down), Math.abs(along)) < 0.5) return null;
    return Math.abs(down) > Math.abs(along) ? (down < 0 ? "up" : "down") : along < 0 ? "left" : "right";
  }
}
