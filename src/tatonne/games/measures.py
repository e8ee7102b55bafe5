"""What a match is measured by. A measure is one number, or an array with one for each player."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tatonne.core.panels import Metric
from tatonne.games.criteria import CRITERIA

Measures = dict[str, Any]
MEANINGS = {
    "payoff": Metric(meaning="Mean reward", unit="per round"),
    "payoff_end": Metric(meaning="Mean reward in the second half of the run", unit="per round"),
    "regret": Metric(meaning="Gain from having always played the best single action", unit="per round"),
    "swap_regret": Metric(meaning="Largest gain from having replaced one action by another", unit="per round"),
    "exploitability": Metric(
        meaning="Most that one player gains by deviating from the frequencies of play or, in a stochastic game, "
        "from the learnt policies"
    ),
    "unsolved": Metric(meaning="Updates whose stage game had no verified answer; the last answer was kept"),
    "value": Metric(meaning="Exact discounted value of the learnt policies, from the start"),
    "estimate": Metric(meaning="The learner's own estimate of its discounted value"),
    "opening_value": Metric(meaning="The game's exact value to this player, in its first state"),
    "worst_case": Metric(meaning="Value of the learnt policy against its challenger, an exact best response"),
    "wins_vs_random": Metric(meaning="Share of decided episodes won against random play", unit="fraction"),
    "wins_vs_challenger": Metric(meaning="Share of decided episodes won against the challenger", unit="fraction"),
} | {each.metric: Metric(meaning=each.meaning, unit="fraction") for each in CRITERIA.values()}


def flattened(measures: Mapping[str, Any], names: Sequence[str]) -> dict[str, float]:
    """As metrics: `payoff.NAME` for a measure by player, leaving out the players that it does not apply to."""
    metrics: dict[str, float] = {}
    for measure, found in measures.items():
        if np.ndim(found):
            pairs = zip(names, found, strict=True)
            metrics |= {f"{measure}.{name}": float(value) for name, value in pairs if value is not None}
        else:
            metrics[measure] = float(found)
    return metrics
