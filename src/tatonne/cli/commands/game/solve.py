import json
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
        "soccer, greenwald-soccer, grid-1 and grid-2.",
    ),
]


def main(
    game: Game,
    method: Annotated[
        Literal["all", "one", "pure", "zero-sum", "safety", "correlated", "coarse", "stackelberg"],
        Option(
            case_sensitive=False, help="All extreme Nash equilibria, one quickly, the pure ones, or another concept."
        ),
    ] = "all",
    objective: Annotated[
        Literal["utilitarian", "egalitarian", "republican", "libertarian"],
        Option(case_sensitive=False, help="What a correlated or coarse equilibrium maximises."),
    ] = "utilitarian",
    player: Annotated[int, Option(min=1, help="The Stackelberg leader, or the libertarian's player, from 1.")] = 1,
    write_nfg: Annotated[Path | None, Option(metavar="FILE", help="Also write the game's normal form.")] = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Solve a game. Every answer is verified, and exact where it is shown as fractions."""
    from tatonne import games
    from tatonne.games.library import tabular
    from tatonne.games.wording import in_words

    loaded = games.load(game)
    with located(game):
        if write_nfg:
            if not isinstance(table := tabular(loaded), games.NormalForm):
                raise InputError("a stochastic game has no .nfg form.")
            games.write_nfg(table, write_nfg, overwrite=force)
        answer = games.solve(loaded, method, objective, player - 1)
    print(json.dumps(answer) if as_json else in_words(loaded, answer))
