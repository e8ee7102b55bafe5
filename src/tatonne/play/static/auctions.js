// Sealed-bid auctions: see your value and bid. A bidder observes no one else's bid, so outcomes are told from profit.
import { scatter } from "./chart.js";
import { controlsFor, moveForm } from "./controls.js";
import { card, el, figures, fill, number, table } from "./dom.js";
import { roundName, rounds } from "./game.js";

const ROUNDING = 1e-9;

export function mount(game) {
  const { scale, setup, wording, is_discrete } = game.rules;
  const points = (amount) => number(amount == null ? null : Math.round(amount * scale * 100) / 100);
  const bidOf = (line) => (is_discrete ? setup.amounts[line.action] : line.action);
  const controls = is_discrete ? controlsFor(game) : moveForm(game, { scale, verb: "Bid", unit: "Points" });
  const [value, last, chart, hindsight, past] = [el("dl.figures.large"), el("p"), el("div"), el("div"), el("div")];
  const hindsightCard = card("What each bid would have earned", hindsight);
  let shownStep = game.view.step;

  function outcome(line) {
    if (bidOf(line) < setup.reserve) return "void";
    const ifLost = setup.rule === "all-pay" ? -bidOf(line) : 0;
    if (Math.abs(line.reward - ifLost) > ROUNDING) return "won";
    return setup.rule === "first-price" && Math.abs(bidOf(line) - line.seen.value) < ROUNDING ? "won or lost" : "lost";
  }

  function told(line) {
    const price = outcome(line) === "won" && line.seen.value != null ? ` at a price of ${points(line.seen.value - line.reward)}` : "";
    const what = outcome(line) === "void" ? "was void" : outcome(line);
    return [`Your bid of ${points(bidOf(line))} `, el("b", what), `${price}. ${wording.reward}: `, el("b", points(line.reward)), "."];
  }

  function update() {
    const { seen, step } = game.view;
    const played = rounds(game);
    if (step !== shownStep && !is_discrete && !game.rules.real_time) controls.fields[0].value = ""; // a new value needs a new bid
    shownStep = step;
    fill(value, game.isOver ? [] : figures([[wording.observations.value || "The item's value to you", points(seen.value)]]));
    fill(last, played.length ? told(played[0]) : el("span.note", "None yet."));
    const width = chart.clientWidth || 320;
    const bids = played.map((line) => [line.seen.value * scale, bidOf(line) * scale, outcome(line) === "won" ? "" : "lost"]);
    fill(chart, scatter(bids, "your value", "your bid", width));
    hindsightCard.hidden = !(seen.hindsight && played.length);
    if (!hindsightCard.hidden) {
      const earnings = seen.hindsight.map((profit, choice) => [setup.amounts[choice] * scale, profit * scale]);
      fill(hindsight, scatter([earnings[played[0].action], ...earnings], "bid, last round", "profit", width));
    }
    const rows = played.map((line) => [roundName(line), points(line.seen.value), points(bidOf(line)), outcome(line), points(line.reward)]);
    fill(past, rows.length ? table(["Round", "Value", "Bid", "Outcome", wording.reward], rows) : el("p.note", "None yet."));
    controls.update();
  }

  const left = el("div", card(wording.action, value, controls.node, game.status), card("Last round", last), hindsightCard);
  const right = el("div", card("Your bids", chart, el("p.note", "Hollow points did not win.")), card("Past rounds", past));
  return { node: el("div.columns", left, right), update };
}
