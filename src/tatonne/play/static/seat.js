// A player's page: the connection, and the screens before, between and after the games.
import { alertWith, button, card, count, el, fill, money, number, paragraphs } from "./dom.js";
import { Game } from "./game.js";

const REPLACED = 4000;
const RETRY_MS = 1000;
const main = document.querySelector("main");
let socket, screen, game;
let handled = Promise.resolve(); // a screen may have to load its script, and later messages must wait for that

function connect() {
  socket = new WebSocket(`${location.origin.replace("http", "ws")}${location.pathname}/socket`);
  socket.onmessage = ({ data }) => (handled = handled.then(() => receive(JSON.parse(data))).catch(reportError));
  socket.onclose = ({ code }) => handled.then(() => {
    if (screen?.phase === "closed") return;
    game?.freeze();
    if (code === REPLACED) return alertWith("This link is now open in another window. Reload to play here.");
    alertWith(screen?.phase === "finished" ? "The server has stopped." : "No connection. Trying again…");
    setTimeout(connect, RETRY_MS);
  });
}

function send(message) {
  if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify(message));
}

async function receive(message) {
  if (message.type !== "screen") return game?.receive(message);
  const before = screen;
  screen = message;
  alertWith(screen.is_paused ? "The host has paused the sitting." : null);
  if (screen.phase === "finished" && before?.phase === "finished") return; // keep what is being typed
  const page = screen.rules && (await import(`./${screen.rules.script}.js`));
  if (screen.phase === "playing") {
    game = new Game(screen, page, (step, action) => send({ type: "move", part: screen.part, step, action }), game);
    fill(main, game.node, el("details.card", el("summary", "Instructions"), rules(page)));
    game.start();
  } else {
    game?.freeze();
    const ending = game?.isOver && ["briefing", "finished"].includes(screen.phase);
    fill(main, el("div.narrow", SCREENS[screen.phase](page)), ending && [el("h2.after", "How it ended"), game.node]);
  }
  if (screen.phase !== before?.phase) scrollTo(0, 0);
  document.body.dataset.phase = screen.phase;
}

const cash = (amount) => money(amount, screen.currency);
const partName = () => (screen.parts > 1 ? `Part ${screen.part + 1} of ${screen.parts}` : "Instructions");

function terms() {
  return [
    paragraphs(screen.instructions),
    screen.is_paid && el("p", `You get ${cash(screen.base_pay)} for joining. Losses in the game never reduce that.`),
    el("p.note", "Computer agents may take other seats. One also plays for anyone who is late or away, and what it " +
      "earns is not paid. Your moves and their times are recorded under the code " +
      `${screen.player}. Nothing personal is asked or recorded, and you may leave at any time.`),
  ];
}

function rules(page) {
  const { wording, steps, every, real_time, step_seconds, other_people, agents, pay_rate, scale } = screen.rules;
  const others = [other_people && count(other_people, "other person", "other people"), agents && count(agents, "computer agent")];
  const length = real_time
    ? `The game runs in real time, for ${number(steps * step_seconds)} seconds.`
    : `There ${steps === 1 ? "is" : "are"} ${count(steps, "round")}, with ${number(step_seconds)} seconds for each move.` +
      (every > 1 ? ` You move once in ${every} rounds, and your move holds until the next.` : "");
  const points = pay_rate ? 10 ** Math.max(Math.ceil(-Math.log10(pay_rate / scale) - 2), 0) : 0; // enough to pay a cent
  return [
    el("p", "Your role: ", el("b", wording.title), ". ", others.some(Boolean) && `You play with ${others.filter(Boolean).join(" and ")}. `, length),
    paragraphs(wording.instructions),
    page.explain?.(screen.rules),
    pay_rate > 0 && el("p", `You are paid ${screen.currency}${number((pay_rate / scale) * points)} for ` +
      `${points > 1 ? `every ${number(points)} points` : "each point"} that your own moves earn.`),
  ];
}

const totals = () => screen.totals?.map((total, part) =>
  el("p", `${screen.parts > 1 ? `Part ${part + 1}` : "Your total"}: `, el("b", number(total)), " points."));
const pay = () => screen.is_paid && el("p.pay", "Your pay: ", el("b", cash(screen.pay)), ` (code ${screen.player})`);

const SCREENS = {
  welcome: () => card("Welcome", terms(), button("Join", () => send({ type: "join" }), ".primary")),
  lobby: () => card("Waiting for the others", el("p", "Keep this page open. It goes on by itself."), terms()),
  briefing: (page) => [
    screen.totals.length > 0 && card("So far", totals()),
    card(partName(), rules(page), screen.part === 0 && terms(),
      screen.has_begun && el("p.warning", "The game is under way, and a computer agent is playing for you."),
      button(screen.has_begun ? "Take my seat" : "Ready", () => send({ type: "ready", part: screen.part }), ".primary")),
  ],
  waiting: (page) => card("Waiting for the others", el("p", "The game begins when they have read this too."), rules(page)),
  finished() {
    const comment = el("textarea", { id: "comment", rows: 3, maxLength: screen.comment_limit });
    return card("The game is over", totals(), pay(),
      el("label", { htmlFor: "comment" }, "How did you decide? This is optional. Please leave out anything personal."),
      comment, button("Finish", () => send({ type: "finish", comment: comment.value }), ".primary"));
  },
  closed: () => card("Thank you", totals(), screen.totals && pay(), el("p", "The sitting is over for you. You may close this page.")),
};

// A held Enter would play round after round.
addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && event.preventDefault());
connect();
