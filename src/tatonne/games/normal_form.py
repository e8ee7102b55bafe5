"""A finite game as a table of payoffs, and the arithmetic of mixed strategies in it."""

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from math import lcm

import numpy as np

from tatonne.core.errors import InputError, brief

MOST_PLAYERS = 20
MOST_PAYOFFS = 5_000_000
_MOST_SUMMED_EXACTLY = 10_000
"""A larger constant-sum game is solved in floating point anyway."""
GivenNumbers = np.ndarray | Sequence["float | Fraction | str | GivenNumbers"]
"""Numbers as a user gives them, nested to any depth. A string such as "1/3" is exact."""
Profile = Sequence[np.ndarray]
"""One mixed strategy for each player: floats, or `Fraction`s in an object array."""


def _fraction(number: object) -> Fraction:
    if isinstance(number, Fraction):
        return number
    if isinstance(number, int):
        return Fraction(number)
    # Through the decimal spelling, so that 0.1 is a tenth and the ties that a user typed stay ties.
    top, slash, bottom = str(number).partition("/")
    return Fraction(int(top), int(bottom)) if slash else Fraction(top)


def _nearest_float(word: str) -> float:
    top, slash, bottom = word.partition("/")
    return int(top) / int(bottom) if slash else float(top)


def _as_given(payoffs: GivenNumbers) -> np.ndarray:
    """An array that loses nothing: of floats, whole numbers, strings or `Fraction`s."""
    given = np.array(payoffs)
    if given.dtype.kind == "f" and abs(given).max(initial=0) >= 2**63:  # NumPy rounds whole numbers that large
        entries = np.array(payoffs, object)
        given = entries if all(isinstance(entry, int) for entry in entries.flat) else given
    return given if given.dtype.kind in "fiuUT" else fractions(given)


def _as_floats(given: np.ndarray) -> np.ndarray:
    if given.dtype.kind in "UT" and (np.strings.find(given, "/") >= 0).any():
        return np.fromiter(map(_nearest_float, given.flat), float, given.size).reshape(given.shape)
    return given.astype(float)


def fractions(numbers: GivenNumbers) -> np.ndarray:
    """Whole numbers, decimals or strings such as "1/3" as an array of `Fraction`s."""
    return np.asarray(np.frompyfunc(_fraction, 1, 1)(np.asarray(numbers, dtype=object)))


def as_integers(numbers: np.ndarray) -> np.ndarray:
    """An exact array times its common denominator, as Python integers."""
    scale = lcm(*(number.denominator for number in numbers.flat))
    return np.frompyfunc(lambda number: number.numerator * (scale // number.denominator), 1, 1)(numbers)


class NormalForm:
    """A finite game as a table of payoffs, which players maximise.

    A game that is given in whole numbers, fractions or strings is `rational`, and small ones get exact answers.

    Args:
        payoffs: `payoffs[player][a1]...[an]`, so `[A, B]` is a bimatrix game.
        players: Their names.
        actions: For each player, the names of its actions.
        title: For reports.

    Example:
        >>> from tatonne import games
        >>> stag_hunt = games.NormalForm([[[4, 0], [3, 3]], [[4, 3], [0, 3]]])
        >>> len(games.nash_equilibria(stag_hunt).equilibria)
        3
    """

    def __init__(
        self, payoffs: GivenNumbers, players: Sequence[str] = (), actions: Sequence[Sequence[str]] = (), title: str = ""
    ) -> None:
        try:
            self._given = given = _as_given(payoffs)
            self.payoffs = _as_floats(given)
        except (ValueError, TypeError, ArithmeticError) as error:
            raise InputError(f"payoffs must be numbers, in one table of the same shape a player: {error}") from error
        self.payoffs.flags.writeable = False
        self.rational = given.dtype.kind != "f"
        self.shape: tuple[int, ...] = given.shape[1:]
        if not self.shape or len(given) != len(self.shape) or not given.size:
            raise InputError(
                f"payoffs have shape {given.shape}. Give one table for each player, with one axis for each player"
            )
        self._largest = abs(self.payoffs).max()
        if not self._largest < 1e100:
            raise InputError("payoffs must be finite, and below 1e100 in size")
        self.title = title
        self.players = tuple(players) or tuple(f"Player {i + 1}" for i in range(len(self.shape)))
        self._actions = tuple(map(tuple, actions))
        if len(self.players) != len(self.shape) or (self._actions and tuple(map(len, actions)) != self.shape):
            raise InputError(f"the names of players and actions do not fit a game of shape {self.shape}")

    @cached_property
    def actions(self) -> tuple[tuple[str, ...], ...]:
        """Each player's actions by name. One without a name has its number, from 1."""
        given = self._actions or [[""] * count for count in self.shape]
        return tuple(tuple(name or str(i + 1) for i, name in enumerate(names)) for names in given)

    @cached_property
    def exact(self) -> np.ndarray:
        """The payoffs as `Fraction`s."""
        return fractions(self._given)

    @cached_property
    def ranges(self) -> np.ndarray:
        """Each player's largest payoff less their smallest, or 1 if all are equal. Tolerances are shares of it."""
        spread = np.ptp(self.payoffs.reshape(len(self.shape), -1), axis=1)
        return np.where(spread > 0, spread, 1.0)

    @cached_property
    def is_constant_sum(self) -> bool:
        """Whether the players' payoffs add up to the same in every cell."""
        if self.rational and self.payoffs.size <= _MOST_SUMMED_EXACTLY:
            totals = self.exact.sum(axis=0)
            return bool((totals == totals.flat[0]).all())
        rounding = 1e-12 * self.ranges.min() + 1e-15 * self._largest
        return bool(np.ptp(self.payoffs.sum(axis=0)) <= rounding)

    def payoffs_at(self, cell: Sequence[int]) -> tuple[Fraction | float, ...]:
        """Read one cell of the table.

        Args:
            cell: An action for each player.

        Returns:
            Everyone's payoff, which is exact in a rational game.
        """
        given = [table[tuple(cell)] for table in self._given]
        return tuple(map(_fraction if self.rational else np.float64, given))

    def is_stable(self, cell: Sequence[int]) -> bool:
        """Test a cell for a pure equilibrium, exactly: payoffs that differ can round to one float.

        Args:
            cell: An action for each player.

        Returns:
            Whether no player has a better action.
        """
        for player, action in enumerate(cell):
            line: tuple[int | slice, ...] = (player, *cell[:player], slice(None), *cell[player + 1 :])
            given, rounded = self._given[line], self.payoffs[line]
            best = set(given[rounded == rounded.max()].tolist())
            if max(map(_fraction, best)) > _fraction(given[action]):
                return False
        return True

    @property
    def size(self) -> str:
        """The numbers of actions in words, such as "2×3"."""
        return "×".join(map(str, self.shape))

    def table(self, exact: bool) -> np.ndarray:
        """Give every payoff.

        Args:
            exact: Whether to give `Fraction`s, or floats.

        Returns:
            The payoffs by [player, a1, ..., an].
        """
        return self.exact if exact else self.payoffs

    def facing(self, player: int, exact: bool = False, payee: int | None = None) -> np.ndarray:
        """Lay payoffs out as one player faces them.

        Args:
            player: Whose actions are the rows. The others' joint actions are the columns.
            exact: Whether to give `Fraction`s, or floats.
            payee: Whose payoffs; by default the player's own.

        Returns:
            The matrix.
        """
        self.require_player(player)
        table = self.table(exact)[player if payee is None else payee]
        return np.moveaxis(table, player, 0).reshape(self.shape[player], -1) if player or table.ndim != 2 else table

    def require_player(self, player: int) -> None:
        """Refuse a player who is not in the game.

        Args:
            player: Counted from 0.
        """
        if not 0 <= player < len(self.shape):
            raise InputError(f"there is no player {player}: the game has {len(self.shape)}, counted from 0")

    def require_two_players(self, task: str) -> None:
        """Refuse a game that does not have two players.

        Args:
            task: What needs two, for the message.
        """
        if len(self.shape) != 2:
            raise InputError(f"{task} needs two players, and this game has {len(self.shape)}")

    def profile(self, strategies: Sequence[GivenNumbers]) -> list[np.ndarray]:
        """Check a user's mixed strategies.

        Args:
            strategies: For each player, the probability of each action.

        Returns:
            An array for each player. They stay exact unless one holds floats.
        """
        if len(strategies) != len(self.shape):
            raise InputError(f"the profile has {len(strategies)} strategies for {len(self.shape)} players")
        mixed = [mixture(given, count) for given, count in zip(strategies, self.shape, strict=True)]
        return mixed if all(x.dtype == object for x in mixed) else [x.astype(float) for x in mixed]

    def action_values(self, profile: Profile, player: int) -> np.ndarray:
        """Value a player's actions against the others' strategies.

        Args:
            profile: From `profile`. The player's own strategy is ignored.
            player: Counted from 0.

        Returns:
            What each action earns.
        """
        values = self.table(profile[0].dtype == object)[player]
        for other in range(len(profile) - 1, player, -1):
            values = values @ profile[other]
        for other in range(player):
            values = profile[other] @ values.reshape(self.shape[other], -1)
        return values

    def __repr__(self) -> str:
        return f"NormalForm({self.title!r}, {self.size})"


def marginals(joint: np.ndarray, leading: int = 0) -> list[np.ndarray]:
    """Each player's part of a joint distribution, whose first `leading` axes are kept."""
    axes = set(range(leading, joint.ndim))
    return [joint.sum(axis=tuple(axes - {axis})) for axis in sorted(axes)]


def mixture(given: object, count: int) -> np.ndarray:
    """A user's probabilities for `count` actions."""
    try:
        strategy = np.asarray(given)
        strategy = strategy if strategy.dtype.kind == "f" else fractions(strategy)
        if strategy.shape == (count,) and strategy.min() >= 0 and abs(strategy.sum() - 1) <= 1e-6:
            return strategy / strategy.sum()
    except (ValueError, TypeError, ArithmeticError):
        pass
    raise InputError(f"{brief(given)} is not a mixed strategy. Give {count} probabilities that add up to 1")
