// The query market: post a price, and see sales and profit. Money is in points: price units times the scale.
import { scatter } from "./chart.js";
import { moveForm } from "./controls.js";
import { button, card, el, figures, fill, number, table } from "./dom.js";
import { roundName, rounds } from "./game.js";

const UNLIMITED = 1e11; // the market's 1e12, as float32 may round it
const NUDGE = 0.1;

export function mount(game) {
  const { scale, setup, wording } = game.rules;
  const points = (amount) => (amount == null ? null : amount * scale);
  const form = moveForm(game, { scale, start: setup.start_price, verb: "Post", unit: "Points" });
  const [last, limits, chart, past] = [el("dl.figures"), el("dl.figures"), el("div"), el("div")];

  function nudge(share) {
    const price = form.numbers()[0] * scale * (1 + share);
    if (price > 0) form.fields[0].value = Number(price.toPrecision(3));
  }

  function update() {
    const { seen } = game.view;
    const played = rounds(game);
    const rivals = seen.rivals?.filter((price) => price !== null).map(points);
    fill(last, played.length ? figures([
      ["Your price", number(points(played[0].action))],
      ["Queries sold", number(seen.queries)],
      ["Revenue", number(points(seen.fees))],
      [wording.reward, number(points(played[0].reward))],
      ...(rivals?.length ? [["Rivals' prices", number(rivals)]] : []),
    ]) : el("p.note", "Post a first price to see what sells."));
    const supply = [["Capacity a round", seen["supply.capacity"], seen.seconds], ["Stock left", seen["supply.stock"], 1],
      ["Rounds to sell it", seen["supply.seconds_left"], 1 / seen.seconds]];
    fill(limits, figures([
      ...("cost" in seen ? [["Your cost a query", number(points(seen.cost))]] : []),
      ...supply.filter(([, limit]) => limit < UNLIMITED).map(([label, limit, unit]) => [label, number(Math.max(limit * unit, 0))]),
    ]));
    fill(chart, scatter(played.map((line) => [points(line.action), points(line.reward)]), "price, in points", "profit, in points", chart.clientWidth || 320));
    const rows = played.map((line) => [roundName(line), ...[points(line.action), line.after.queries, points(line.reward)].map(number)]);
    fill(past, rows.length ? table(["Round", "Price", "Sold", wording.reward], rows) : el("p.note", "None yet."));
    form.update();
  }

  const nudges = el("div.choices", button("10% lower", () => nudge(-NUDGE)), button("10% higher", () => nudge(NUDGE)));
  const left = el("div", card(wording.action, limits, form.node, nudges, game.status), card("Last round", last));
  return { node: el("div.columns", left, el("div", card("Profit at the prices that you tried", chart), card("Past rounds", past))), update };
}
