"""Gambit's strategic format, in which the first player's strategy varies fastest."""

from fractions import Fraction
from math import prod
from pathlib import Path

import numpy as np

from tatonne.core.files import write_text
from tatonne.games.gambit.tokens import Tokens
from tatonne.games.normal_form import MOST_PAYOFFS, NormalForm


def parse_nfg(text: str) -> NormalForm:
    """Read a table in Gambit's `.nfg` format, in its payoff form or its outcome form.

    Args:
        text: The file's contents.

    Returns:
        The game, with exact payoffs.

    Raises:
        InputError: With the line and the cause, if the text is malformed.
    """
    tokens = Tokens(text)
    title, players = tokens.header("NFG", "1")
    names: list[list[str]] = []

    def strategies() -> int:
        if tokens.next != "{":
            return tokens.count("a number of strategies", low=1)
        names.append(tokens.braced("a player's strategies", lambda: tokens.string("'}' or a strategy's name")))
        return len(names[-1]) or tokens.fail("a player has no strategies", tokens.position - 1)

    start = tokens.position
    shape = tokens.braced("the strategies", strategies)
    if len(shape) != len(players) or len(names) not in (0, len(players)):
        tokens.fail(f"give a count of strategies, or a list of their names, to each of {len(players)} players", start)
    if (count := prod(shape) * len(players)) > MOST_PAYOFFS:
        tokens.fail(f"the game has {count:,} payoffs; the limit is {MOST_PAYOFFS:,}", start)
    tokens.optional_string()
    if tokens.next == "{":
        payoffs = np.fromiter(_by_outcome(tokens, len(players), prod(shape)), object, count)
    else:
        payoffs = tokens.numbers("a payoff", count)
        if len(payoffs) < count:
            tokens.fail(f"the file ends after {len(payoffs):,} of the game's {count:,} payoffs")
    tokens.end(f"the last of {prod(shape):,} profiles")
    return NormalForm(payoffs.reshape((len(players), *shape), order="F"), players, names, title)


def _by_outcome(tokens: Tokens, players: int, profiles: int) -> list[Fraction]:
    def outcome() -> tuple[Fraction, ...]:
        tokens.word("'{' to open an outcome, or '}' to close the list", "{")
        tokens.optional_string()
        return tokens.payoffs(players)

    outcomes = [(Fraction(0),) * players, *tokens.braced("the outcomes", outcome)]
    what = f"an outcome for each of {profiles:,} profiles"
    return [payoff for _ in range(profiles) for payoff in outcomes[tokens.count(what, high=len(outcomes) - 1)]]


def format_nfg(game: NormalForm) -> str:
    """Spell a game in Gambit's `.nfg` format.

    Args:
        game: Any table.

    Returns:
        The text, with the names and exact payoffs, and one profile to a line.
    """

    def quoted(*names: str) -> str:
        return " ".join('"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"' for name in names)

    strategies = " ".join(f"{{ {quoted(*names)} }}" for names in game.actions)
    profiles = game.exact.reshape(len(game.players), -1, order="F").T
    head = f'NFG 1 R {quoted(game.title)} {{ {quoted(*game.players)} }}\n{{ {strategies} }}\n""\n\n'
    return head + "".join(" ".join(map(str, payoffs)) + "\n" for payoffs in profiles)


def write_nfg(game: NormalForm, path: str | Path, *, overwrite: bool = False) -> None:
    """Write a game as a `.nfg` file.

    Args:
        game: Any table.
        path: Where to write.
        overwrite: Whether to replace a file that is there.
    """
    write_text(Path(path), format_nfg(game), overwrite=overwrite)
