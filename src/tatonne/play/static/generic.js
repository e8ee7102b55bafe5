// Any world: what the role observes, its controls, and its past rounds.
import { choiceName, controlsFor } from "./controls.js";
import { card, el, figures, fill, number, table } from "./dom.js";
import { roundName, rounds } from "./game.js";

const MOST_LISTED = 400;
const MOST_IN_HISTORY = 4; // observations; and numbers of an action
const ROUNDS_IN_REAL_TIME = 10;

export function mount(game) {
  const { wording, is_discrete, real_time } = game.rules;
  const labelOf = (name) => wording.observations[name] ?? name.replace(/[_.]/g, " ");
  const [scalars, arrays, past] = [el("dl.figures"), el("div"), el("div")];
  const controls = controlsFor(game);
  const seenCard = card("What you see", scalars, arrays);

  function moveName(action) {
    const parts = [action ?? []].flat().map((part) => (is_discrete ? choiceName(game.rules, part) : number(part)));
    return parts.slice(0, MOST_IN_HISTORY).join(", ") + (parts.length > MOST_IN_HISTORY ? ", …" : "");
  }

  function update() {
    const seen = Object.entries(game.view.seen).filter(([name]) => !(is_discrete && name === "mask"));
    const [single, several] = [false, true].map((isList) => seen.filter(([, value]) => Array.isArray(value) === isList));
    seenCard.hidden = !seen.length;
    fill(scalars, figures(single.map(([name, value]) => [labelOf(name), number(value)])));
    fill(arrays, several.map(([name, value]) => [el("h3", labelOf(name)), grid(value)]));
    const varies = (name) => game.history.some((line) => name in line.seen && line.seen[name] !== game.view.seen[name]);
    const columns = single.map(([name]) => name).filter(varies).slice(0, MOST_IN_HISTORY);
    const rows = rounds(game).slice(0, real_time ? ROUNDS_IN_REAL_TIME : undefined).map((line) =>
      [roundName(line), moveName(line.action), number(line.reward), ...columns.map((name) => number(line.seen[name]))]);
    const headings = ["Round", wording.action || "Your move", wording.reward || "Reward", ...columns.map(labelOf)];
    fill(past, rows.length ? table(headings, rows) : el("p.note", "None yet."));
    controls.update();
  }

  const move = card(wording.action || "Your move", controls.node, game.status);
  return { node: el("div.columns", el("div", seenCard, move), card("Past rounds", past)), update };
}

/** A table as a table, and anything else as its numbers in order. */
function grid(value) {
  const all = value.flat(Infinity);
  if (Array.isArray(value[0]) && !Array.isArray(value[0][0]) && all.length <= MOST_LISTED) {
    return table(["", ...value[0].map((_, column) => column + 1)], value.map((row, index) => [index + 1, ...row.map(number)]));
  }
  const more = all.length > MOST_LISTED && el("span.note", `and ${all.length - MOST_LISTED} more`);
  return el("div.numbers", all.slice(0, MOST_LISTED).map((each, index) => el("span", { title: index + 1 }, number(each))), more);
}
