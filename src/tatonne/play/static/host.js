// The host's page: the links, who is where, each group's progress, and the buttons that run the sitting.
import { alertWith, button, card, el, figures, fill, money, table } from "./dom.js";

const REFRESH_MS = 1000;
const PHASES = {
  welcome: "has not joined", lobby: "in the lobby", briefing: "reading, or away", waiting: "ready",
  playing: "playing", finished: "finished", closed: "has left",
};
const parts = Object.fromEntries(["title", "figures", "buttons", "links", "players", "groups", "seats"].map((name) => [name, el("div")]));
const drawn = {};
let isPlayedOut = false;

fill(document.querySelector("main"), parts.title, parts.figures, parts.buttons,
  el("div.columns", el("div", card("Players", parts.players), card("Groups", parts.groups)),
    el("div", card("Links", el("p.note", "Give each player one link, and no one else."), parts.links), card("Seats", parts.seats))));

/** Draw a part again only if what it shows has changed, so that a selection or a click is not lost. */
function draw(name, shown, build) {
  if (drawn[name] !== (drawn[name] = JSON.stringify(shown))) fill(parts[name], build(shown));
}

async function ask(what, method = "GET") {
  try {
    show(await (await fetch(`${location.pathname}/${what}`, { method })).json());
    alertWith(null);
  } catch {
    alertWith(isPlayedOut ? "The sitting is over. Its report is in the run folder." : "No connection. Trying again…");
  }
}

function show(sitting) {
  const { players, groups } = sitting;
  isPlayedOut = sitting.is_played_out;
  const isDone = (group) => group.games.every(([, played, steps]) => played === steps);
  const outOf = (all, test) => `${all.filter(test).length} of ${all.length}`;
  draw("title", sitting.title, (title) => el("h1", title));
  draw("figures", [
    ["Connected", outOf(players, (player) => player.is_connected)],
    ["Joined", outOf(players, (player) => player.has_joined)],
    ["Groups finished", outOf(groups, isDone)],
    ["Pay so far", money(players.reduce((sum, player) => sum + player.pay, 0), sitting.currency)],
  ], (pairs) => el("dl.figures.bar", figures(pairs)));
  draw("buttons", [sitting.is_paused, isPlayedOut], ([isPaused]) => isPlayedOut
    ? el("p.status", "All games are over. The report is written once the players have left.")
    : el("div.choices",
      button("Start with those in the lobby", () => ask("start", "POST")),
      button(isPaused ? "Resume" : "Pause", () => ask(isPaused ? "resume" : "pause", "POST")),
      button("End the sitting", () => confirm("End it for everyone? Unfinished groups will not count.") && ask("end", "POST"))));
  draw("players", players, () => table(["Player", "Seat", "Group", "State", "Pay", "Comment"], players.map((player) => [
    player.name, player.seat, player.group,
    player.is_connected || !player.has_joined || player.phase === "closed" ? PHASES[player.phase] : el("span.warning", "not connected"),
    money(player.pay, sitting.currency), player.comment && el("div.prose", player.comment),
  ])));
  draw("groups", groups, () => table(["Group", "Players", "Steps played"], groups.map((group) => [
    group.number, el("div.prose", group.members.join(", ")),
    [group.games.map(([name, value, max]) => el("div.prose", el("progress", { value, max }), ` ${value} of ${max} ${name}`)),
      group.failure && el("div.prose.warning", group.failure)],
  ])));
  draw("links", sitting.paths, (paths) => Object.entries(paths).map(([name, path]) => {
    const link = (sitting.url ?? location.origin) + path;
    return el("label.link", name, el("input", { value: link, readOnly: true, onfocus: (event) => event.target.select() }));
  }));
  draw("seats", sitting.treatments, (treatments) => treatments.map(({ name, seats }) => [
    name && el("h3", name),
    table(["Seat", "Played by"], seats.map((seat) =>
      [seat.name, el("div.prose", seat.is_persons ? `a person, with ${seat.agent} standing in` : seat.agent)])),
  ]));
}

for (;;) {
  await ask("overview");
  await new Promise((wake) => setTimeout(wake, REFRESH_MS));
}
