"""What a match is measured by. A measure is one number, or an array with one for each player."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from tatonne.core.panels import Metric
from tatonne.games.criteria import CRITERIA

Measures = dict[str, float | np.ndarray | Sequence[float | None]]
MEANINGS = {
    "payoff": Metric(label="payoff", meaning="Mean reward", unit="per round", better="higher"),
    "payoff_end": Metric(
        label="late payoff", meaning="Mean reward in the second half of the run", unit="per round", better="higher"
    ),
    "regret": Metric(
        label="regret",
        meaning="Gain from having always played the best single action",
        unit="per round",
        better="lower",
    ),
    "swap_regret": Metric(
        label="swap regret",
        meaning="Largest gain from having replaced one action by another",
        unit="per round",
        better="lower",
    ),
    "exploitability": Metric(
        label="exploitability",
        meaning="Most that one player gains by deviating from the frequencies of play or, in a stochastic game, "
        "from the learnt policies",
        better="lower",
    ),
    "unsolved": Metric(
        label="unsolved stage games", meaning="Updates whose stage game had no verified answer; the last was kept"
    ),
    "value": Metric(
        label="true value", meaning="Exact discounted value of the learnt policies, from the start", better="higher"
    ),
    "estimate": Metric(label="estimated value", meaning="The learner's own estimate of its discounted value"),
    "opening_value": Metric(label="value under optimal play", meaning="The game's exact value, in its first state"),
    "worst_case": Metric(
        label="worst-case value",
        meaning="Value of the learnt policy against its challenger, an exact best response",
        better="higher",
    ),
    "wins_vs_random": Metric(
        label="win rate against random play",
        meaning="As a share of the decided episodes",
        unit="fraction",
        better="higher",
    ),
    "wins_vs_challenger": Metric(
        label="win rate against its challenger",
        meaning="The share of decided episodes won against an exact best response",
        unit="fraction",
        better="higher",
    ),
} | {
    each.metric: Metric(label=each.label, meaning=each.meaning, unit="fraction", better="lower")
    for each in CRITERIA.values()
}


def meanings_of(metrics: Iterable[str], known: Mapping[str, Metric] = MEANINGS) -> dict[str, Metric]:
    """The meaning of each metric. That of `payoff.NAME` is the one of `payoff`, with the player in its label."""
    found = {}
    for metric in metrics:
        measure, _, player = metric.partition(".")
        meaning = known[measure]
        found[metric] = meaning.replace(label=f"{meaning.label} for {player}") if player else meaning
    return found


def flattened(measures: Measures, names: Sequence[str]) -> dict[str, float]:
    """As metrics: `payoff.NAME` for a measure by player, leaving out the players that it does not apply to."""
    metrics: dict[str, float] = {}
    for measure, found in measures.items():
        if isinstance(found, Sequence) or (isinstance(found, np.ndarray) and found.ndim):
            pairs = zip(names, found, strict=True)
            metrics |= {f"{measure}.{name}": float(value) for name, value in pairs if value is not None}
        else:
            metrics[measure] = float(found)
    return metrics
