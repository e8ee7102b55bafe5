// Finite games: a payoff table for a repeated game, and a board or a named position for a stochastic one.
import { choiceButtons, choiceName, controlsFor } from "./controls.js";
import { card, el, fill, number, table } from "./dom.js";
import { roundName, rounds } from "./game.js";

const othersOf = ({ roles, player }) => roles.map((_, other) => other).filter((other) => other !== player);

/** The payoff table, with the cell of a played round marked. */
export function explain(rules, line) {
  const { setup } = rules;
  if (!setup.table) return null;
  const others = othersOf(setup);
  const theirs = others.map((other) => line?.after[`last_action.${setup.roles[other]}`]);
  const headings = setup.table.columns.map((column) => column.map((action, index) => setup.actions[others[index]][action]).join(", "));
  const rows = setup.table.cells.map((row, own) => [
    el("b", choiceName(rules, own)),
    ...row.map(([mine, ...rest], column) => {
      const wasPlayed = line?.action === own && String(setup.table.columns[column]) === String(theirs);
      return el(wasPlayed ? "mark" : "span", el("b", number(mine)), rest.map((payoff) => `, ${number(payoff)}`));
    }),
  ]);
  const showsAll = setup.table.cells[0][0].length > 1;
  const columns = others.length ? `, and ${others.map((other) => setup.titles[other]).join(" and ")} the column` : "";
  const note = `You choose the row${columns}. ${showsAll ? "Your payoff comes first, in bold." : "The payoffs are yours."}`;
  return [el("div.payoffs", table(["", ...headings], rows)), el("p.note", note)];
}

function board({ board: [rows, columns], player, titles }, position) {
  const cell = (row, column) => {
    const who = [0, 1].find((each) => String(position[each]) === String([row, column]));
    if (who === undefined) return el("td");
    return el("td", el(who === player ? "span.piece.mine" : "span.piece", titles[who], position[2] === who && " ●"));
  };
  const grid = Array.from({ length: rows }, (_, row) => el("tr", Array.from({ length: columns }, (_, column) => cell(row, column))));
  return [el("table.board", grid), el("p.note", `You are ${titles[player]}. North is up.${position.length > 2 ? " The dot is the ball." : ""}`)];
}

export function mount(game) {
  const { setup, wording } = game.rules;
  const isNamed = "moves" in game.view.seen;
  const controls = isNamed ? choiceButtons(game, (choice) => game.view.seen.moves[choice]) : controlsFor(game);
  const [picture, past] = [el("div"), el("div")];
  const nameOf = (player, line, action) => (setup.actions?.[player] ?? setup.moves?.[line.seen.state]?.[player])?.[action] ?? number(action);

  function update() {
    const { seen } = game.view;
    const played = rounds(game);
    if (setup.actions) fill(picture, explain(game.rules, played[0]) ?? el("p.note", "The payoffs are not shown. Learn them by playing."));
    else fill(picture, setup.board ? board(setup, seen.position) : el("p", "Position: ", el("b", seen.position ?? number(seen.state))));
    const watched = (what) => othersOf(setup).filter((other) => `${what}.${setup.roles[other]}` in seen);
    const [actions, rewards] = [watched("last_action"), watched("last_reward")];
    const rows = played.map((line) => [
      roundName(line),
      wording.choices[line.action] ?? nameOf(setup.player, line, line.action),
      ...actions.map((other) => nameOf(other, line, line.after[`last_action.${setup.roles[other]}`])),
      el("b", number(line.reward)),
      ...rewards.map((other) => number(line.after[`last_reward.${setup.roles[other]}`])),
    ]);
    const headings = ["Round", "You", ...actions.map((other) => setup.titles[other]), "You got", ...rewards.map((other) => `${setup.titles[other]} got`)];
    fill(past, rows.length ? table(headings, rows) : el("p.note", "None yet."));
    controls.update();
  }

  const move = card(wording.action || "Your move", picture, controls.node, game.status);
  return { node: el("div.columns", move, card("Past rounds", past)), update };
}
