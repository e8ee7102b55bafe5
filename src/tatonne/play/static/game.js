// What every game's page shares: the round, the clock, the total, and sending one move a step.
//
// A page's script exports `mount(game)`, which returns its `node`, an `update()` that draws `game.view` and
// `game.history`, and perhaps a `stop()`. It may also export `explain(rules)`, for the instructions.
import { el, figures, fill, number } from "./dom.js";

const KEPT = 200;
const TICK_MS = 250;
const SAVED = "Your move is saved. Waiting for the others.";

export class Game {
  #send;
  #page;
  #timer;
  #deadline;
  #isSending = false; // one move at a time, so that none is lost as the second of its step
  #isFrozen;
  #figures = el("dl.figures.bar");
  #status = el("p.status", { role: "status" });

  /** `earlier` is the game that was on the page, if any. */
  constructor(screen, script, send, earlier) {
    earlier?.freeze();
    Object.assign(this, { rules: screen.rules, history: screen.history, view: screen });
    [this.#send, this.#isFrozen] = [send, screen.is_paused];
    this.#page = script.mount(this);
    this.node = el("div.game", this.#figures, this.#page.node);
  }

  /** The line that says what became of a move. A page puts it beside its controls. */
  get status() {
    return this.#status;
  }

  get isOver() {
    return this.view.step === this.rules.steps;
  }

  get mayMove() {
    const { is_due, saved } = this.view;
    return !this.#isFrozen && !this.isOver && (is_due || this.rules.real_time) && saved === null && !this.#isSending;
  }

  start() {
    this.#timer = setInterval(() => this.#showFigures(), TICK_MS);
    this.#show();
  }

  /** Take no more moves: the game or the connection has ended. */
  freeze() {
    clearInterval(this.#timer);
    this.#isFrozen = true;
    this.#page.stop?.();
    this.#page.update();
  }

  move(action) {
    if (!this.mayMove) return;
    this.#isSending = true;
    this.#send(this.view.step, action);
    if (!this.rules.real_time) this.#page.update();
  }

  say(words, isFault = false) {
    fill(this.#status, words).classList.toggle("warning", isFault);
  }

  receive(message) {
    if (message.type === "step") {
      const earlier = this.history.filter((line) => line.step !== message.history[0]?.step); // a slow role's move earns on
      this.history = [...earlier, ...message.history].slice(-KEPT);
      this.view = message;
      return this.#show();
    }
    this.#isSending = false;
    if (message.type === "refused") this.say(this.isOver ? "" : message.why, true);
    else {
      this.view.saved = message.action;
      if (!this.rules.real_time) this.say(SAVED);
    }
    if (!this.rules.real_time) this.#page.update();
  }

  #show() {
    const { seconds, saved, is_due } = this.view;
    this.#deadline = performance.now() + 1000 * seconds;
    if (this.isOver || this.rules.real_time) this.say("");
    else if (saved !== null) this.say(SAVED);
    else if (!is_due) this.say(`You move once in ${this.rules.every} rounds. Waiting for the others.`);
    else if (this.history.at(-1)?.made_by === "stand-in") this.say("A computer agent made your last move.", true);
    else this.say("");
    this.node.dataset.step = this.view.step;
    this.#showFigures();
    this.#page.update();
  }

  #showFigures() {
    const { steps, real_time, step_seconds, wording, scale } = this.rules;
    const left = real_time ? (steps - this.view.step) * step_seconds : (this.#deadline - performance.now()) / 1000;
    const seconds = Math.ceil(Math.max(left, 0) - 1e-6);
    const clock = `${Math.floor(Math.abs(seconds) / 60)}:${String(Math.abs(seconds) % 60).padStart(2, "0")}`;
    fill(this.#figures, figures([
      !real_time && ["Round", `${Math.min(this.view.step + 1, steps)} of ${steps}`],
      !this.isOver && ["Time left", this.#isFrozen ? "–" : clock],
      [`Total ${(wording.reward || "reward").toLowerCase()}`, number(this.view.total * scale)],
    ].filter(Boolean)));
  }
}

/** The rounds so far, the latest first. Each also has `after`: what was seen once it had been played. */
export function rounds(game) {
  const withAfter = (line, index) => ({ ...line, after: (game.history[index + 1] ?? game.view).seen });
  return game.history.map(withAfter).reverse();
}

/** A round's number, marked if the player did not make its move. */
export const roundName = (line) => [String(line.step), line.made_by === "stand-in" && el("small", " agent")];
