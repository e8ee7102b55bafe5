"""The field's criteria for a learner (Shoham, Powers and Grenager, 2007), each as a gap that should close.

A gap is a share of the player's payoff range.
"""

from collections.abc import Sequence
from typing import NamedTuple

from tatonne.core.checks import Check
from tatonne.core.errors import InputError, suggest

TOLERANCE = 0.05


class Criterion(NamedTuple):
    metric: str
    claim: str
    meaning: str
    by_player: bool


CRITERIA = {
    "play": Criterion(
        "play_gap",
        "play converges",
        "Exploitability of the strategies in use, averaged over the second half of the run",
        False,
    ),
    "payoffs": Criterion(
        "payoff_gap",
        "payoffs converge",
        "Distance from the second half's mean payoffs to the nearest Nash equilibrium's",
        False,
    ),
    "opponent": Criterion(
        "response_gap",
        "learns the opponent",
        "Loss in the second half against the best response to the others' frequencies then",
        True,
    ),
    "safety": Criterion("safety_gap", "is safe", "Shortfall of the mean payoff below the safety level", True),
    "consistency": Criterion(
        "consistency_gap", "is consistent", "Loss against the best response to the others' frequencies", True
    ),
}


def criterion_checks(criterion: str, players: Sequence[str], tolerance: float = TOLERANCE) -> list[Check]:
    """The checks that a criterion holds in a `game-learning` run, for these players by name."""
    if criterion not in CRITERIA:
        raise InputError(f"unknown criterion {criterion!r}. {suggest(criterion, CRITERIA)}")
    metric, claim, _, by_player = CRITERIA[criterion]
    if not by_player:
        return [Check(name=claim, metric=metric, at_most=tolerance)]
    return [Check(name=f"{name} {claim}", metric=f"{metric}.{name}", at_most=tolerance) for name in players]
