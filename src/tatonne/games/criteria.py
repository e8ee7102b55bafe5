"""The field's criteria for a learner (Shoham, Powers and Grenager, 2007), each as a gap that should close.

A gap is a share of the player's payoff range.
"""

from collections.abc import Sequence
from typing import NamedTuple

from tatonne.core.checks import Check
from tatonne.core.errors import InputError, suggest

TOLERANCE = 0.05


class Criterion(NamedTuple):
    """One criterion: the metric that measures its gap, its claim in words, and whether each player has its own."""

    metric: str
    claim: str
    meaning: str
    by_player: bool
    label: str


CRITERIA = {
    "play": Criterion(
        metric="play_gap",
        claim="play converges",
        label="distance from equilibrium play",
        meaning="Exploitability of the strategies in use, averaged over the second half of the run",
        by_player=False,
    ),
    "payoffs": Criterion(
        metric="payoff_gap",
        claim="payoffs converge",
        label="distance from equilibrium payoffs",
        meaning="Distance from the second half's mean payoffs to the nearest Nash equilibrium's",
        by_player=False,
    ),
    "opponent": Criterion(
        metric="response_gap",
        claim="learns the opponent",
        label="late loss against a best response",
        meaning="Loss in the second half against the best response to the others' frequencies then",
        by_player=True,
    ),
    "safety": Criterion(
        metric="safety_gap",
        claim="is safe",
        label="shortfall from safety",
        meaning="Shortfall of the mean payoff below the safety level",
        by_player=True,
    ),
    "consistency": Criterion(
        metric="consistency_gap",
        claim="is consistent",
        label="loss against a best response",
        meaning="Loss against the best response to the others' frequencies",
        by_player=True,
    ),
}


def criterion_checks(criterion: str, players: Sequence[str], tolerance: float = TOLERANCE) -> list[Check]:
    """Make the checks that a criterion holds in a `game-learning` run.

    Args:
        criterion: One of `play`, `payoffs`, `opponent`, `safety` and `consistency`.
        players: The names of the agents to check, where each has a gap of its own.
        tolerance: The gap that passes, as a share of the payoff range.

    Returns:
        The checks, for `tatonne.run`.
    """
    if criterion not in CRITERIA:
        raise InputError(f"unknown criterion {criterion!r}. {suggest(criterion, CRITERIA)}")
    own = CRITERIA[criterion]
    if not own.by_player:
        return [Check(name=own.claim, metric=own.metric, at_most=tolerance)]
    return [Check(name=f"{name} {own.claim}", metric=f"{own.metric}.{name}", at_most=tolerance) for name in players]
