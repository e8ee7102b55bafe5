"""Nash equilibria of any finite game, by the method that suits it."""

from typing import NamedTuple

from tatonne.games.normal_form import NormalForm
from tatonne.games.solvers.bimatrix import MOST_EXACT_CELLS, extreme_equilibria, lemke_howson
from tatonne.games.solvers.many_players import some_equilibria, traced_equilibrium
from tatonne.games.solvers.pure import first_pure_equilibrium
from tatonne.games.solvers.regret import Equilibrium
from tatonne.games.solvers.zero_sum import saddle_point


class Equilibria(NamedTuple):
    """The Nash equilibria that were found."""

    equilibria: list[Equilibrium]
    complete: bool
    """Whether the list is known to hold every extreme equilibrium."""


def nash_equilibria(game: NormalForm) -> Equilibria:
    """List a game's Nash equilibria.

    Args:
        game: Any table.

    Returns:
        The `equilibria`, and whether the list is `complete`. For two players it has every extreme equilibrium. For
        more, it has the pure ones and the mixed ones that a search finds.

    Raises:
        TooLarge: If the list would take too long.

    Example:
        >>> from tatonne import games
        >>> [str(each.payoffs[0]) for each in games.nash_equilibria(games.load("chicken")).equilibria]
        ['2', '14/3', '7']
    """
    if len(game.shape) == 2:
        return Equilibria(extreme_equilibria(game), True)
    return Equilibria(some_equilibria(game), len(game.shape) == 1)


def one_equilibrium(game: NormalForm) -> Equilibrium:
    """Find one Nash equilibrium quickly, by the method that suits the game.

    Args:
        game: Any table.

    Returns:
        The equilibrium, verified.
    """
    if len(game.shape) != 2:
        return first_pure_equilibrium(game) or traced_equilibrium(game)
    # Past this size pivoting is compiled, and a glance for a pure equilibrium costs far less than loading that.
    if game.payoffs[0].size > MOST_EXACT_CELLS and (pure := first_pure_equilibrium(game)):
        return pure
    return saddle_point(game) if game.is_constant_sum else lemke_howson(game)
