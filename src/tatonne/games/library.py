"""The bundled games, and loading a game from a name, a file or a table."""

import inspect
from collections.abc import Callable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

from tatonne.core.errors import InputError, brief, located, suggest
from tatonne.core.files import read_text
from tatonne.games import boards
from tatonne.games.extensive_form import ExtensiveForm
from tatonne.games.forms import Game
from tatonne.games.gambit.efg import parse_efg
from tatonne.games.gambit.nfg import parse_nfg
from tatonne.games.normal_form import NormalForm
from tatonne.games.stochastic import StochasticGame
from tatonne.games.trees.examples import kuhn_poker, leduc_poker

_FILE_BYTES = 100_000_000
_MOST_NODES = 2_500_000
"""A tree of this size takes about 2 GB to solve."""


def _bimatrix(title: str, rows: str, columns: str, *payoffs: list[list[int]]) -> Callable[[], Game]:
    return partial(NormalForm, payoffs, ("Row", "Column"), (rows.split(), (columns or rows).split()), title)


BUNDLED: dict[str, Callable[[], Game]] = {
    "dilemma": _bimatrix("Prisoner's dilemma", "Cooperate Defect", "", [[3, 0], [5, 1]], [[3, 5], [0, 1]]),
    "pennies": _bimatrix("Matching pennies", "Heads Tails", "", [[1, -1], [-1, 1]], [[-1, 1], [1, -1]]),
    "rock-paper-scissors": _bimatrix(
        "Rock-paper-scissors",
        "Rock Paper Scissors",
        "",
        [[0, -1, 1], [1, 0, -1], [-1, 1, 0]],
        [[0, 1, -1], [-1, 0, 1], [1, -1, 0]],
    ),
    "chicken": _bimatrix("Chicken", "Swerve Dare", "", [[6, 2], [7, 0]], [[6, 7], [2, 0]]),
    "shapley": _bimatrix(
        "Shapley's game", "A B C", "", [[1, 0, 0], [0, 1, 0], [0, 0, 1]], [[0, 1, 0], [0, 0, 1], [1, 0, 0]]
    ),
    "teaching": _bimatrix("The teaching game", "Up Down", "Left Right", [[1, 3], [2, 4]], [[0, 2], [1, 0]]),
    "kuhn": kuhn_poker,
    "kuhn-3": partial(kuhn_poker, players=3),
    "leduc": leduc_poker,
    "soccer": cache(boards.littman_soccer),
    "greenwald-soccer": cache(boards.greenwald_soccer),
    "grid-1": cache(partial(boards.grid_game, 1)),
    "grid-2": cache(partial(boards.grid_game, 2)),
}


def load(source: object) -> Game:
    """Load a game.

    Args:
        source: A bundled game's name; the path of a `.nfg`, `.efg` or `.py` file; a dict with `payoffs`, or with
            `rewards`, `transitions` and `discount`; or a game, which is returned as it is.

    Returns:
        A `NormalForm`, an `ExtensiveForm` or a `StochasticGame`.

    Example:
        >>> from tatonne import games
        >>> games.load("chicken").actions
        (('Swerve', 'Dare'), ('Swerve', 'Dare'))
    """
    if isinstance(source, Game):
        return source
    if isinstance(source, Mapping):
        return _from_table(source)
    if not isinstance(source, str | Path):
        raise InputError(f"{brief(source)} is not a game. Give a name, a file, or a table with payoffs")
    if isinstance(source, str) and source.lower() in BUNDLED:
        return BUNDLED[source.lower()]()
    path = Path(source)
    if not (path.suffix or path.exists()):
        raise InputError(f"{source}: no such file or bundled game. {suggest(source, BUNDLED)}")
    if path.suffix == ".py":
        from tatonne.games.open import loading

        with loading.users_code(str(path)):
            return loading.load(str(path))[0].finite()
    text = read_text(path, _FILE_BYTES)
    header = text.lstrip()[:3].upper()
    with located(source):
        is_tree = header == "EFG" or (header != "NFG" and path.suffix.lower() == ".efg")
        return _tree(text) if is_tree else parse_nfg(text)


def _tree(text: str) -> ExtensiveForm:
    # Nodes are counted by how they begin, because reading that many would take a minute.
    if (nodes := sum(text.count(f'{kind} "') for kind in "cptCPT")) > _MOST_NODES:
        raise InputError(
            f"the tree has {nodes:,} nodes, over the limit of {_MOST_NODES:,}. Merge chance's outcomes that no player "
            "tells apart, or solve each subgame from a file of its own"
        )
    return parse_efg(text)


def _from_table(table: Mapping[str, Any]) -> Game:
    make: Callable[..., Game] = NormalForm if "payoffs" in table else StochasticGame.from_arrays
    try:
        inspect.signature(make).bind(**table)
    except TypeError as error:
        raise InputError(f"{error}. Give payoffs, or else rewards, transitions and discount") from error
    return make(**table)
