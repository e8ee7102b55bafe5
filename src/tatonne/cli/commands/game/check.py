from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from tatonne.cli import options
from tatonne.core.errors import InputError

_VERDICTS = {
    "one-step": ("no reached decision gains alone", "one_step_gain"),
    "nash": ("Nash equilibrium", "exploitability"),
    "perfect": ("subgame or Markov perfect", "subgame_gain"),
}
_MOST_PRINTED = 10


def main(
    model: Annotated[
        str,
        Argument(
            metavar="NAME_OR_FILE",
            help="A Python file that defines `model` and `profile`, or one of ultimatum, auction, repeated-dilemma "
            "and ecological-dilemma.",
        ),
    ],
    profile: Annotated[str | None, Option(metavar="NAME", help="Another profile from the file.")] = None,
    solve: Annotated[bool, Option("--solve", help="Find an equilibrium, and check that.")] = False,
    respond: Annotated[str | None, Option(metavar="PLAYER", help="First give this player its best response.")] = None,
    learn: Annotated[int | None, Option(metavar="ROUNDS", help="First let all learn, from the profile.")] = None,
    require: Annotated[
        Literal["one-step", "nash", "perfect"],
        Option(case_sensitive=False, help="The strictest verdict that must pass for exit status 0."),
    ] = "nash",
    epsilon: Annotated[float, Option(help="Let gains up to this pass.")] = 0.0,
    changes: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="An argument of the model, as in discount=0.4.")
    ] = None,
    out: options.Out = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Check a profile in a compositional game: one-step, Nash, and subgame or Markov perfect."""
    from tatonne.api import run
    from tatonne.cli.output import finish, run_folder
    from tatonne.core.checks import Check
    from tatonne.scenario.overrides import parse

    asked = {"equilibrium": solve, "response": respond is not None, "learnt": learn is not None}
    find, *others = [name for name, given in asked.items() if given] or ["nothing"]
    if others:
        raise InputError("give only one of --solve, --respond and --learn.")
    world: dict[str, object] = {
        "kind": "open-game",
        "model": model,
        "profile": profile,
        "find": find,
        "epsilon": epsilon,
    }
    world |= {"arguments": dict(map(parse, changes or ())), "player": respond or ""}
    required = list(_VERDICTS.values())[: list(_VERDICTS).index(require) + 1]
    checks = [Check(name=name, metric=metric, at_most=epsilon) for name, metric in required]
    folder = run_folder(out, Path(model).stem, force)
    result = run({"world": world | ({} if learn is None else {"rounds": learn})}, checks=checks)
    verdicts = {name: result.metrics[metric].value <= epsilon for name, (_, metric) in _VERDICTS.items()}
    table = result.tables["diagnostics"]
    if not as_json:
        print("; ".join(f"{name}: {'yes' if holds else 'no'}" for name, holds in verdicts.items()))
        failing = table.filter(table["gain"] > epsilon).sort("reached", "gain", descending=True, maintain_order=True)
        for row in failing.head(_MOST_PRINTED).iter_rows(named=True):
            place = "".join(f", {key} {row[key]}" for key in ("stage", "seen") if row.get(key, "") != "")
            print(
                f"  {row['decision']}{place}{'' if row['reached'] else ' (off the path)'}: {row['move']} earns "
                f"{row['payoff']:g}, but {row['best_move']} earns {row['best_payoff']:g}"
            )
    finish(result, folder, force, as_json, {"verdicts": verdicts, "diagnostics": table.to_dicts()} if as_json else {})
