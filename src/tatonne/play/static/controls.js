// The controls for a move. Each returns its `node`, and an `update()` to call when the game has changed.
import { button, el, number, typedNumber } from "./dom.js";

const MOST_BUTTONS = 24;
const UNBOUNDED = 1e9;

export const choiceName = (rules, choice) => rules.wording.choices[choice] ?? String(choice);

/** Buttons where there are few choices, and otherwise a form. */
export function controlsFor(game) {
  const { is_discrete, shape, bounds } = game.rules;
  return is_discrete && !shape.length && bounds[1] < MOST_BUTTONS ? choiceButtons(game) : moveForm(game);
}

export function choiceButtons(game, nameOf = (choice) => choiceName(game.rules, choice)) {
  const buttons = Array.from({ length: game.rules.bounds[1] + 1 }, (_, choice) => button("", () => game.move(choice), ".primary"));
  return {
    node: el("div.choices", buttons),
    update() {
      buttons.forEach((each, choice) => {
        const name = nameOf(choice);
        if (each.textContent !== name) each.textContent = name ?? "";
        Object.assign(each, { hidden: name == null, disabled: !game.mayMove || game.view.seen.mask?.[choice] == false });
      });
    },
  };
}

/** A field for each number of the action. Players type it times `scale`, and it starts at their last move. */
export function moveForm(game, { scale = 1, start = null, verb = "Send", unit = "" } = {}) {
  const { shape, bounds: [low, high], is_discrete, wording } = game.rules;
  const size = shape.reduce((product, length) => product * length, 1);
  const last = [game.history.findLast((line) => line.made_by === "person")?.action ?? start].flat();
  const fields = Array.from({ length: size }, (_, index) => {
    const value = last[index] == null ? "" : String(Number((last[index] * scale).toPrecision(6)));
    if (!is_discrete) return el("input", { value, autocomplete: "off", inputMode: low < 0 ? "text" : "decimal" });
    const options = Array.from({ length: high + 1 }, (_, choice) => new Option(choiceName(game.rules, choice), choice));
    return Object.assign(el("select", options), value && { value });
  });
  const range = [low > -UNBOUNDED && `at least ${number(low * scale)}`, high < UNBOUNDED && `at most ${number(high * scale)}`];
  const limits = is_discrete ? "" : range.filter(Boolean).join(" and ");
  const nameOf = (index) => wording.parts[index] ?? (size > 1 ? String(index + 1) : unit);
  const label = (field, index) => el("label", nameOf(index), Object.assign(field, { ariaLabel: nameOf(index) || wording.action || "Your move" }));
  const submit = el("button.primary", verb);
  const numbers = () => fields.map((field) => typedNumber(field.value) / scale);

  function onsubmit(event) {
    event.preventDefault();
    const wrong = numbers().findIndex((value) => !(low <= value && value <= high));
    if (wrong < 0) return game.move(shape.length ? numbers() : numbers()[0]);
    game.say(`Type a number${limits && ` that is ${limits}`}, with no mark between thousands.`, true);
    fields[wrong].focus();
  }

  return {
    node: el("form", { onsubmit }, el(size > 1 ? "div.fields.many" : "div.fields", fields.map(label), submit),
      limits && el("p.note", `${size > 1 ? "Each is" : "It is"} ${limits}.`)),
    fields,
    numbers,
    update() {
      submit.disabled = !game.mayMove;
      const mask = is_discrete && game.view.seen.mask?.flat(Infinity);
      if (!mask) return;
      fields.forEach((field, index) => {
        for (const option of field.options) option.disabled = !mask[(index * (high + 1) + option.index) % mask.length];
      });
    },
  };
}
