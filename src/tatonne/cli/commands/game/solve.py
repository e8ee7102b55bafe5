import json
import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from tatonne.cli import options
from tatonne.core.errors import InputError, located

Game = Annotated[
    str,
    Argument(
        metavar="NAME_OR_FILE",
        help="A .nfg, .efg or .py file, or one of dilemma, pennies, rock-paper-scissors, chicken, shapley, teaching, "
        "kuhn, kuhn-3, leduc, soccer, greenwald-soccer, grid-1 and grid-2.",
    ),
]
_Method = Literal[
    "auto", "all", "one", "pure", "perfect", "zero-sum", "cfr", "safety", "correlated", "coarse", "stackelberg"
]


def main(
    game: Game,
    method: Annotated[
        _Method,
        Option(
            case_sensitive=False,
            help="By default all extreme Nash equilibria if the game is small, and otherwise one. Or name a method.",
        ),
    ] = "auto",
    objective: Annotated[
        Literal["utilitarian", "egalitarian", "republican", "libertarian"],
        Option(case_sensitive=False, help="What a correlated or coarse equilibrium maximises."),
    ] = "utilitarian",
    player: Annotated[int, Option(min=1, help="The Stackelberg leader, or the libertarian's player, from 1.")] = 1,
    tolerance: Annotated[
        float | None, Option(help="The exploitability that CFR+ must reach, in units of payoff.")
    ] = None,
    iterations: Annotated[int | None, Option(min=1, help="The most iterations of CFR+.")] = None,
    write_nfg: Annotated[Path | None, Option(metavar="FILE", help="Also write the game's normal form.")] = None,
    out: options.Out = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Solve a game, and write a report (with --json, only if --out is given). Fractions in the answer are exact."""
    from tatonne import games
    from tatonne.games.forms import tabular
    from tatonne.games.wording import in_words

    loaded, folder = games.load(game), None
    if out or not as_json:  # a report needs libraries that take longer to load than a small game takes to solve
        from tatonne.cli.output import keep, run_folder
        from tatonne.games.solution import reported

        folder = run_folder(out, Path(game).stem, force)
    with located(game):
        if write_nfg:
            if not isinstance(table := tabular(loaded), games.NormalForm):
                raise InputError("a stochastic game has no .nfg form.")
            games.write_nfg(table, write_nfg, overwrite=force)
        answer = games.solve(loaded, method, objective, player - 1, tolerance=tolerance, iterations=iterations)
    print(json.dumps(answer) if as_json else in_words(loaded, answer))
    if folder:
        result = reported(loaded, answer)
        report = keep(result, folder, force, {"solution.json": json.dumps(answer)})
        print(f"\n{result.answer}\nReport: {report}", file=sys.stderr if as_json else sys.stdout)
