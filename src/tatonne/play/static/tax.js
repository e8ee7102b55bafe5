// Gather-Trade-Build for a worker: the map, by keyboard or touch, with holdings, the tax and the two markets.
import { button, card, el, figures, fill, number } from "./dom.js";
import { legend, WorldMap } from "./map.js";

const [NOTHING, BUILD, FIRST_ORDER, PRICES] = [0, 1, 2, 11];
const WALKS = { left: 46, right: 47, up: 48, down: 49 };
const ARROWS = { left: "←", up: "↑", down: "↓", right: "→" };
const KEYS = { ArrowLeft: "left", KeyA: "left", ArrowRight: "right", KeyD: "right", ArrowUp: "up", KeyW: "up", ArrowDown: "down", KeyS: "down" };
const REPEAT_AFTER_MS = 200; // so that a tap is one cell
const MOST_QUEUED = 3;
const percent = (rate) => `${number(Math.round(1000 * rate) / 10)}%`;

export const explain = () =>
  el("p", "Walk with the arrow keys or W, A, S and D, or touch the arrows or the map. Build with the space bar, B or the button.");

export function mount(game) {
  const { setup, real_time, step_seconds } = game.rules;
  const map = new WorldMap(setup.size);
  const listening = new AbortController();
  const queue = [];
  let held = null; // { way, since }, where `way` gives the direction now

  /** Send the next wish that is allowed. It is called on every press and at every step. */
  function act() {
    if (!game.mayMove) return;
    if (!queue.length && held && real_time && performance.now() - held.since > REPEAT_AFTER_MS) queue.push(WALKS[held.way()]);
    const action = queue.shift();
    if (game.view.seen.mask[action]) game.move(action);
  }

  function wish(action) {
    if (queue.length < MOST_QUEUED) queue.push(action);
    act();
  }

  function press(way) {
    held = { way, since: performance.now() };
    wish(WALKS[way()]);
  }

  const listen = (type, listener) => addEventListener(type, listener, { signal: listening.signal });
  listen("keydown", (event) => {
    const isOurs = event.code in KEYS || ["Space", "KeyB"].includes(event.code);
    if (!isOurs || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    if (event.repeat) return;
    if (event.code in KEYS) press(() => KEYS[event.code]);
    else wish(BUILD);
  });
  listen("keyup", (event) => {
    if (event.code === "Space") event.preventDefault(); // or it would also press the button that was last used
    if (held?.way() === KEYS[event.code]) held = null;
  });
  for (const type of ["pointerup", "pointercancel", "blur"]) listen(type, () => (held = null));

  let touch;
  map.node.onpointermove = (event) => (touch = event);
  map.node.onpointerdown = (event) => ((touch = event), press(() => map.directionOf(touch)));
  const arrows = Object.entries(ARROWS).map(([way, arrow]) =>
    el("button", { type: "button", ariaLabel: way, onpointerdown: () => press(() => way) }, arrow));
  const build = button("Build", () => wish(BUILD), ".primary");
  const pad = el("div.pad", arrows, build, !real_time && button("Wait", () => wish(NOTHING)));

  const [holdings, taxFigures, schedule] = [el("dl.figures"), el("dl.figures"), el("div.schedule")];
  const markets = ["Stone", "Wood"].map((name, good) => marketOf(name, good, wish));

  function update() {
    const { seen } = game.view;
    map.draw(seen);
    fill(holdings, figures([
      ["Coin", number(seen.coin)], ["Stone", seen.stone], ["Wood", seen.wood], ["Marginal tax", percent(seen.marginal_rate)],
    ]));
    fill(taxFigures, figures([
      ["A house pays you", number(seen.house_pays)],
      ["Tax day in", real_time ? `${Math.ceil(seen.tax_in * step_seconds)} s` : `${seen.tax_in} rounds`],
    ]));
    fill(schedule, seen.rates.map((rate, bracket) =>
      [el("span", setup.brackets[bracket]), el("meter", { value: rate }), el("span", percent(rate))]));
    build.disabled = !seen.mask[BUILD] || game.isOver;
    for (const market of markets) market.update(seen, game.isOver);
    act();
  }

  return {
    node: el("div.columns",
      card(null, holdings, map.node, pad, legend(), game.status),
      el("div",
        card("Income and tax", taxFigures, el("p.note", "The rate on each bracket of this period's income:"), schedule),
        card("Markets", markets.map((market) => market.node)))),
    update,
    stop: () => listening.abort(),
  };
}

function marketOf(name, good, wish) {
  const price = el("select", { ariaLabel: `Price of ${name}` }, Array.from({ length: PRICES }, (_, each) => new Option(each, each)));
  price.value = Math.floor(PRICES / 2);
  const order = (side) => FIRST_ORDER + (2 * good + side) * PRICES + Number(price.value);
  const sides = ["Buy", "Sell"].map((label, side) => Object.assign(button(label, () => wish(order(side))), { ariaLabel: `${label} ${name}` }));
  const [quotes, own] = [el("p.note"), el("p.note")];
  const listed = (prices) => prices.join(", ") || "none";
  return {
    node: el("div.market", el("div.choices", el("b", name), sides, "at", price), quotes, own),
    update(seen, isOver) {
      const { asks, bids, own_asks, own_bids, rate } = seen.markets[good];
      sides.forEach((each, side) => (each.disabled = isOver || !seen.mask[order(side)]));
      fill(quotes, `Lowest ask ${asks[0] ?? "–"} · highest bid ${bids.at(-1) ?? "–"} · lately ${rate || "–"}`);
      fill(own, `Your bids: ${listed(own_bids)} · your asks: ${listed(own_asks)}`);
    },
  };
}
