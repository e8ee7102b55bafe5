"""Nash equilibria for any number of players. Mixed ones may be irrational, so they are found in floating point."""

from collections.abc import Iterator
from itertools import product
from math import prod

import numpy as np

from tatonne.core.errors import Unsolved
from tatonne.games.normal_form import NormalForm
from tatonne.games.solvers.pure import pure_equilibria
from tatonne.games.solvers.regret import Equilibrium, verified

_MOST_SUPPORTS = 400
_STARTS = 8
_MOST_NEWTON_STEPS = 30
_MOST_PATH_STEPS = 3000
_FIRST_LENGTH, _LENGTHENING, _SHORTEST_LENGTH = 0.1, 1.5, 1e-9
"""Of a step along the logit path. It grows after a step that is kept, and halves after one that is not."""
_CORRECTIONS, _ON_PATH, _LEAST_COSINE, _LONGEST_MOVE = 4, 1e-6, 0.98, 0.1
"""A step is kept if so many Newton steps bring it this near the path, with little turning and no probability's jump."""
_FIRST_PRECISION, _LAST_PRECISION = 20.0, 1e10
"""From this λ on, and each time that it doubles, the path's point is tried as the start of an exact equilibrium."""
_SUPPORT_CUTS = (1e-3, 1e-7)
"""Actions that are less likely than this there are taken to be unplayed."""


class _PayoffMap:
    """Every action's payoff, scaled to a range of 1, as a function of all the strategies laid end to end."""

    def __init__(self, game: NormalForm) -> None:
        self.game = game
        self.tables = [(table - table.min()) / size for table, size in zip(game.payoffs, game.ranges, strict=True)]
        self.owner = np.repeat(np.arange(len(game.shape)), game.shape)
        self.seats = [slice(end - count, end) for end, count in zip(np.cumsum(game.shape), game.shape, strict=True)]
        self.membership = (self.owner[:, None] == np.arange(len(game.shape))).astype(float)

    def __call__(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The payoffs and their Jacobian."""
        slopes = np.zeros((len(x), len(x)))
        for i, j in product(range(len(self.seats)), repeat=2):
            if i != j:
                table = self.tables[i]
                for k in reversed(range(len(self.seats))):
                    if k not in (i, j):
                        table = x[self.seats[k]] @ table.reshape(prod(table.shape[:k]), table.shape[k], -1)
                        table = table.reshape(*self.game.shape[:k], -1)
                table = table.reshape(self.game.shape[min(i, j)], -1)
                slopes[self.seats[i], self.seats[j]] = table if i < j else table.T
        return slopes @ x / (len(self.seats) - 1), slopes

    def newton(self, start: np.ndarray) -> tuple[Equilibrium | None, bool]:
        """Newton's method for indifference on the start's support. Also, whether the root is isolated."""
        support, players = np.flatnonzero(start), len(self.seats)
        x = start / (self.membership.T @ start)[self.owner]
        member = self.membership[support]
        system = np.block([[np.zeros((len(support),) * 2), -member], [member.T, np.zeros((players, players))]])
        for _ in range(_MOST_NEWTON_STEPS):
            payoffs, slopes = self(x)
            system[: len(support), : len(support)] = slopes[np.ix_(support, support)]
            means = self.membership.T @ (x * payoffs)
            gap = np.concatenate([payoffs[support] - member @ means, member.T @ x[support] - 1])
            step, _, rank, _ = np.linalg.lstsq(system, -gap, rcond=1e-10)
            x[support] += step[: len(support)]
            if not 1e-13 < abs(step[: len(support)]).max() < 10:
                break
        x = np.where(x > 1e-11, x, 0.0)
        return verified(self.game, [x[seat] for seat in self.seats]), rank == len(system)

    def logit_path(self, prior: np.ndarray) -> Iterator[np.ndarray]:
        """Logit equilibria x ∝ prior·exp(λ·payoff) as λ grows, followed by arc length (Turocy, 2005)."""
        same = self.membership @ self.membership.T

        def equations(point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            logs, precision = point[:-1], point[-1]
            x = np.exp(np.minimum(logs, 1))
            payoffs, slopes = self(x)
            scores = precision * payoffs + np.log(prior)
            scores -= np.array([np.logaddexp.reduce(scores[seat]) for seat in self.seats])[self.owner]
            centre = np.eye(len(x)) - same * np.exp(scores)
            return logs - scores, np.column_stack([np.eye(len(x)) - precision * centre @ slopes * x, -centre @ payoffs])

        point = np.append(np.log(prior / (same @ prior)), 0.0)
        heading = np.append(-equations(point)[1][:, -1], 1)
        heading /= np.linalg.norm(heading)
        length, milestone = _FIRST_LENGTH, _FIRST_PRECISION
        for _ in range(_MOST_PATH_STEPS):
            trial = point + length * heading
            for _ in range(_CORRECTIONS):
                gap, slopes = equations(trial)
                inverse = np.linalg.pinv(np.vstack([slopes, heading]))
                trial = trial - inverse[:, :-1] @ gap
            tangent = inverse[:, -1] / np.linalg.norm(inverse[:, -1])
            moved = abs(np.exp(np.minimum(trial[:-1], 1)) - np.exp(point[:-1])).max()
            if abs(gap).max() < _ON_PATH and tangent @ heading > _LEAST_COSINE and moved < _LONGEST_MOVE:
                point, heading, length = trial, tangent, length * _LENGTHENING
            else:
                length /= 2
            if point[-1] > milestone:
                milestone = 2 * point[-1]
                yield np.exp(point[:-1])
            if length < _SHORTEST_LENGTH or not 0 <= point[-1] < _LAST_PRECISION:
                return


def traced_equilibrium(game: NormalForm) -> Equilibrium:
    """Find one Nash equilibrium, by following logit equilibria to their limit (Turocy, 2005).

    Args:
        game: A table for any number of players.

    Returns:
        The equilibrium, in floating point.

    Raises:
        Unsolved: If none passes verification.
    """
    if len(game.shape) == 1:
        return pure_equilibria(game)[0]
    payoffs, random = _PayoffMap(game), np.random.default_rng(0)
    for _ in range(_STARTS):  # an uneven prior keeps the path clear of the forks that symmetry makes
        for x in payoffs.logit_path(random.uniform(0.5, 1, sum(game.shape))):
            for cut in _SUPPORT_CUTS:
                least = cut * min(1, 100 / max(game.shape))  # with over 100 actions, each has a smaller share
                found, _ = payoffs.newton(np.where(x > least, x, 0))
                if found:
                    return found
    raise Unsolved("no mixed equilibrium passed verification. Try --method pure or --method correlated")


def some_equilibria(game: NormalForm) -> list[Equilibrium]:
    """Every pure equilibrium, and the mixed ones that a search finds. The list is never empty.

    A small game is searched on every support, keeping one point of a continuum.
    """
    found = pure_equilibria(game)
    if len(game.shape) == 1:
        return found
    is_small = prod(2**count - 1 for count in game.shape) <= _MOST_SUPPORTS
    mixed = list(_on_every_support(game)) if is_small else []
    if not (is_small and found + mixed):
        try:
            mixed.append(traced_equilibrium(game))
        except Unsolved:
            if not found:
                raise
    points = [np.concatenate(equilibrium.profile).astype(float) for equilibrium in found]
    for equilibrium in mixed:
        point = np.concatenate(equilibrium.profile)
        if all(abs(point - known).max() > 1e-5 for known in points):
            found.append(equilibrium)
            points.append(point)
    return found


def _on_every_support(game: NormalForm) -> Iterator[Equilibrium]:
    payoffs, random = _PayoffMap(game), np.random.default_rng(0)
    subsets = [[used for used in product((1, 0), repeat=count) if any(used)] for count in game.shape]
    for support in product(*subsets):
        mixers = sum(sum(used) > 1 for used in support)
        # With fewer than three players mixing the equations are linear, and one start finds an isolated root.
        for _ in range(_STARTS if mixers > 2 else min(mixers, 1)):
            found, isolated = payoffs.newton(np.concatenate(support) * random.exponential(size=sum(game.shape)))
            if found:
                yield found
                if not isolated:
                    break
