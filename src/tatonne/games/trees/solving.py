"""An equilibrium of a tree by the method that suits it, with the concept that it is verified to meet."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from math import ceil, prod
from typing import Literal, NamedTuple

import numpy as np

from tatonne.core.errors import InputError, Unsolved, located
from tatonne.games.extensive_form import ExtensiveForm
from tatonne.games.normal_form import GivenNumbers, mixture
from tatonne.games.solvers.nash import one_equilibrium
from tatonne.games.solvers.regret import TOLERANCE, Number
from tatonne.games.trees.linear_program import optimal_behaviour
from tatonne.games.trees.nodes import InformationSet
from tatonne.games.trees.sequences import Behaviour, SequenceForm
from tatonne.games.trees.subgames import backward_induction, subgame_regrets

Concept = Literal["subgame perfect", "Nash", "approximate Nash"]

_MOST_EXACT_SEQUENCES = 130
_MOST_EXACT_LEAVES = 100_000
_MOST_PROGRAM_SEQUENCES = 20_000
_MOST_LEMKE_SEQUENCES = 3_000
_MOST_TABULATED_PROFILES = 5_000
"""With more than two players, a tree this small is solved in normal form, where the logit path is sure to end."""
_CFR_TARGET = 1e-5
"""The exploitability that CFR+ aims for by default, as a share of the payoff range."""
_CFR_WORST = 1e-2
"""Above this share, an answer does not deserve to be called approximate."""
_MOST_CFR_WORK = 10**10
"""Leaves and sequences visited by default, which is about half a minute."""
_MOST_CFR_ITERATIONS = 1_000_000
_FIRST_CHECK = 50
_CHECK_GROWTH = 1.25
"""A check costs tens of iterations, so they grow rarer."""


class TreeEquilibrium(NamedTuple):
    """A tree's solution: the `behaviour` at each information set, the `payoffs`, and the `method` used."""

    behaviour: Behaviour
    payoffs: tuple[Number, ...]
    regrets: tuple[Number, ...]
    """What each player would gain by a best response over the whole tree."""
    concept: Concept
    """The strictest that the behaviour is verified to meet."""
    method: str

    @property
    def exploitability(self) -> Number:
        """The most that any one player would gain by deviating."""
        return max(self.regrets)


@dataclass(frozen=True)
class Effort:
    """When CFR+ stops: at an exploitability of `tolerance`, in units of payoff, or after `iterations`."""

    tolerance: float | None = None
    iterations: int | None = None

    def __post_init__(self) -> None:
        if self.tolerance is not None and not 0 < self.tolerance < np.inf:
            raise InputError(f"tolerance = {self.tolerance}: it should be a number above 0, such as 0.001")
        if self.iterations is not None and self.iterations < 1:
            raise InputError(f"iterations = {self.iterations}: it should be at least 1")


_USUAL_EFFORT = Effort()


def tree_regrets(tree: ExtensiveForm, behaviour: Mapping[InformationSet, GivenNumbers]) -> list[Number]:
    """Measure what each player would gain by a best response, which may change any number of its moves.

    Args:
        tree: The game.
        behaviour: The moves' probabilities at each of `tree.information_sets(player)`, for every player.

    Returns:
        Each player's gain, which is exact unless the behaviour holds floats.
    """
    form, checked = tree.sequence_form, {}
    for decision in form.information_sets:
        with located(f"{tree.players[decision.player]}'s information set {decision.number}"):
            checked[decision] = mixture(behaviour.get(decision), len(decision.actions))
    return form.regrets(form.flattened(checked)).tolist()


def tree_equilibrium(tree: ExtensiveForm, effort: Effort = _USUAL_EFFORT) -> TreeEquilibrium:
    """Find one equilibrium of any tree. It is subgame perfect, unless some part needs CFR+.

    Each subgame gets the first method that fits it: backward induction, the linear program, Lemke's algorithm, the
    normal form, or CFR+.

    Args:
        tree: The game.
        effort: When CFR+ stops, if it is needed.

    Returns:
        The behaviour, with its payoffs, its regrets and the concept that it is verified to meet.

    Example:
        >>> from tatonne import games
        >>> games.tree_equilibrium(games.load("kuhn")).payoffs[0]
        Fraction(-1, 18)
    """
    form, methods = tree.sequence_form, set()

    def solve(piece: ExtensiveForm) -> np.ndarray:
        behaviour, method = _solve_piece(piece, effort)
        methods.add(method)
        return behaviour

    behaviour = form.flattened(backward_induction(tree, solve))
    method = " and ".join(sorted(methods))
    if len(tree.subgames) > 1 or not methods:
        method = "backward induction" + (f", with {method} in subgames" if methods else "")
    found = judged(tree, behaviour, method)
    if found.concept == "approximate Nash" and found.exploitability > (effort.tolerance or np.inf):
        return cfr_equilibrium(tree, effort)  # each subgame met the tolerance, but their errors added up
    return found


def tree_saddle_point(tree: ExtensiveForm) -> TreeEquilibrium:
    """Find optimal play in a constant-sum tree, by the sequence-form linear program.

    Args:
        tree: For two players, with at most 20,000 sequences.

    Returns:
        The equilibrium. Its first payoff is the game's value.
    """
    form = tree.sequence_form
    if form.players != 2:
        raise InputError(f"a zero-sum solution needs two players, and this game has {form.players}. Leave out --method")
    if not form.is_constant_sum(exact=False):
        raise InputError("the payoffs do not add up to a constant. Leave out --method to find an equilibrium")
    if form.size > _MOST_PROGRAM_SEQUENCES:
        raise InputError(
            f"the tree has {form.size:,} sequences, over the linear program's limit of {_MOST_PROGRAM_SEQUENCES:,}. "
            "Use --method cfr"
        )
    return judged(tree, _by_program(form), "the sequence-form linear program")


def cfr_equilibrium(tree: ExtensiveForm, effort: Effort = _USUAL_EFFORT) -> TreeEquilibrium:
    """Find an approximate equilibrium by CFR+, which is sure to converge only for two players and a constant sum.

    Args:
        tree: The game.
        effort: When to stop.

    Returns:
        The best behaviour found, with its `exploitability`.

    Raises:
        Unsolved: If a tolerance is missed.
    """
    return judged(tree, _by_cfr(tree.sequence_form, effort), "CFR+")


def judged(tree: ExtensiveForm, behaviour: np.ndarray, method: str) -> TreeEquilibrium:
    """A behaviour by sequence, with its payoffs and regrets. The concept comes from those, never from the method."""
    form = tree.sequence_form
    if form.leaves.shape[1] > _MOST_EXACT_LEAVES:
        behaviour = behaviour.astype(float)
    expected, best = form.values(behaviour)
    regrets, moves = np.maximum(best - expected, abs(0 * best)), form.by_information_set(behaviour)
    concept: Concept = "approximate Nash"
    if (regrets <= (allowed := _allowance(form, behaviour))).all():
        is_perfect = len(tree.subgames) <= 1 or (np.array(subgame_regrets(tree, moves)) <= allowed).all()
        concept = "subgame perfect" if is_perfect else "Nash"
    return TreeEquilibrium(moves, tuple(expected.tolist()), tuple(regrets.tolist()), concept, method)


def _allowance(form: SequenceForm, behaviour: np.ndarray) -> np.ndarray | int:
    """The regret that rounding explains, for each player."""
    return 0 if behaviour.dtype == object else TOLERANCE * form.ranges + 1e-14 * abs(form.at_leaves()[1]).max(axis=1)


def _is_nash(form: SequenceForm, behaviour: np.ndarray) -> bool:
    return bool((form.regrets(behaviour) <= _allowance(form, behaviour)).all())


def _is_exact(form: SequenceForm) -> bool:
    return form.size <= _MOST_EXACT_SEQUENCES and form.leaves.shape[1] <= _MOST_EXACT_LEAVES and form.rational


def _solve_piece(tree: ExtensiveForm, effort: Effort) -> tuple[np.ndarray, str]:
    form = tree.sequence_form
    if len(set(form.movers.tolist())) == 1:
        return _alone(form), "a best response"
    with suppress(Unsolved):  # CFR+ is the last resort, and its answer is judged like any other
        if form.players != 2:
            if prod(tree.plan_counts) <= _MOST_TABULATED_PROFILES:
                mixed = one_equilibrium(tree.normal_form).profile
                return form.flattened(tree.behaviour(mixed)), "the normal form"
        elif form.is_constant_sum(exact=False) and form.size <= _MOST_PROGRAM_SEQUENCES:
            return _by_program(form), "the sequence-form linear program"
        elif form.size <= _MOST_LEMKE_SEQUENCES:
            return _by_lemke(form), "Lemke's algorithm"
    return _by_cfr(form, effort), "CFR+"


def _alone(form: SequenceForm) -> np.ndarray:
    """The optimum, where only one player moves."""
    chances, payoffs = form.at_leaves(exact=form.rational and form.leaves.shape[1] <= _MOST_EXACT_LEAVES)
    player, earned = form.movers[0], np.zeros(form.size, payoffs.dtype)
    np.add.at(earned, form.leaves[player], chances * payoffs[player])
    return form.normalised(form.best_moves(earned).astype(int).astype(payoffs.dtype))


def _by_program(form: SequenceForm) -> np.ndarray:
    behaviour = optimal_behaviour(form, exact=_is_exact(form) and form.is_constant_sum(exact=True))
    if not _is_nash(form, behaviour):
        raise Unsolved("the linear program's answer failed verification. Use --method cfr")
    return behaviour


def _by_lemke(form: SequenceForm) -> np.ndarray:
    from tatonne.games.trees.lemke import candidates

    for behaviour in candidates(form, _is_exact(form)):
        if _is_nash(form, behaviour):
            return behaviour
    raise Unsolved("Lemke's algorithm found no equilibrium that passes verification. Use --method cfr")


def _by_cfr(form: SequenceForm, effort: Effort) -> np.ndarray:
    from tatonne.games.trees.cfr import RegretMinimiser

    minimiser = RegretMinimiser(form)
    most = effort.iterations or max(min(_MOST_CFR_WORK // minimiser.work, _MOST_CFR_ITERATIONS), 1)
    scale = 1.0 if effort.tolerance else form.ranges
    target = effort.tolerance or (0.0 if effort.iterations else _CFR_TARGET)
    best, least = minimiser.average, np.inf
    for check in count():
        minimiser.run_to(min(ceil(_FIRST_CHECK * _CHECK_GROWTH**check), most))
        # Outside constant-sum games, the latest play often settles long before the average forgets its start.
        for behaviour in (minimiser.average, minimiser.latest):
            if (gap := (form.regrets(behaviour) / scale).max()) < least:
                best, least = behaviour, gap
        if least <= target or minimiser.iterations == most:
            break
    if least > (effort.tolerance or (np.inf if effort.iterations else _CFR_WORST)):
        raise Unsolved(
            f"after {most:,} iterations of CFR+, a player still gains {form.regrets(best).max():.3g} by deviating. "
            "Give more --iterations, or a larger --tolerance"
        )
    return best
