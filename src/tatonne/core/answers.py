"""The sentences that open a report, where its world gives none: a run's main figures, or which case is better."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tatonne.core.numbers import capitalised, listed, spoken
from tatonne.core.panels import Metric, name_in_words
from tatonne.core.result import Result
from tatonne.core.statistics import estimate

MOST_METRICS = 3
"""In one answer. A reader does not take in more."""
_SAME = 1e-9
"""Solved values that differ by less than this share are equal but for rounding."""
_MOST_LISTED = 6
"""Choices whose values a sentence gives in full. Of more, it gives the highest and the lowest."""


class Comparison(NamedTuple):
    """What one metric says of some choices."""

    winner: str
    """Which is better, and for whom; or nothing, if none is."""
    figures: str


def headline_of(result: Result) -> list[str]:
    """The metrics that a result is chiefly about: those that it checks, or else its first."""
    checked = dict.fromkeys(check.metric for check in result.checks if check.metric in result.metric_names)
    return (list(checked) or result.metric_names)[:MOST_METRICS]


def of_figures(result: Result, metrics: Sequence[str]) -> str:
    """A sentence for each of these metrics, with its value and its interval."""
    sentences = []
    for name in filter(result.metrics.__contains__, metrics):
        # "Came to" suits both "profit" and "deaths", where "is" or "are" would have to choose.
        has_value = np.isfinite(result.metrics[name].value)
        figure = f"came to {result.quote(name, interval=True)}" if has_value else "had no value"
        sentences.append(f"{capitalised(name_in_words(name, result.meanings.get(name)))} {figure}.")
    return " ".join(sentences)


def of_result(result: Result) -> str:
    """An answer from nothing but a result's tables and checks."""
    if len(result.cases) == 1:
        return of_figures(result, headline_of(result))
    return of_cases(result, headline_of(result), {case: [case] for case in result.cases})


def of_cases(result: Result, metrics: Sequence[str], choices: Mapping[str, Sequence[str]]) -> str:
    """Which choice does best on each metric. A choice stands for the mean of its cases, seed by seed."""
    comparisons = []
    for name in metrics:
        samples = {
            choice: _mean_by_seed([result.samples(name, case) for case in cases]) for choice, cases in choices.items()
        }
        comparisons.append(comparison(name, result.meanings.get(name), samples, exact=result.exact))
    return in_sentences(filter(None, comparisons))


def _mean_by_seed(cases: Sequence[np.ndarray]) -> np.ndarray:
    shared_seeds = min(map(len, cases))
    return np.mean([samples[:shared_seeds] for samples in cases], axis=0)


def in_sentences(comparisons: Iterable[Comparison]) -> str:
    """A sentence for each comparison. A winner that was just named is not named again."""
    sentences, last_winner = [], ""
    for winner, figures in comparisons:
        sentences.append(f"{capitalised(figures)}." if winner in ("", last_winner) else f"{winner}: {figures}.")
        last_winner = winner
    return " ".join(sentences)


def comparison(
    name: str, metric: Metric | None, samples: Mapping[str, np.ndarray], exact: bool = False
) -> Comparison | None:
    """Rank some choices by a metric.

    Args:
        name: The metric's name.
        metric: Its meaning, which says whether more is better, and for whom.
        samples: Each choice's value in every seed.
        exact: Whether the values were solved for, and so have no sampling error.

    Returns:
        The ranking in words, or None if fewer than two choices have a value.
    """
    means = {choice: float(values.mean()) for choice, values in samples.items() if np.isfinite(values).all()}
    if len(means) < 2:
        return None
    better = metric.better if metric else None
    ranked = sorted(means, key=means.__getitem__, reverse=better != "lower")
    first, last = ranked[0], ranked[-1]
    said = {choice: spoken(means[choice], metric) for choice in ranked}
    behind = [c for c in ranked if said[c] != said[first] and _differ(samples[first], samples[c], exact)]
    what = name_in_words(name, metric)

    def values_of(choices: Iterable[str]) -> str:
        return listed([f"{said[choice]} with “{choice}”" for choice in dict.fromkeys(choices)])

    if not behind:
        everyone = _quoted(ranked) if len(ranked) == 2 else f"the {len(ranked)} cases"
        span = said[first] if said[first] == said[last] else f"{said[first]} against {said[last]}"
        return Comparison("", f"there is no clear difference in {what} between {everyone}: {span}")
    if better is None and len(ranked) <= _MOST_LISTED:
        return Comparison("", f"{what} came to {values_of(ranked)}")
    if better is None:
        return Comparison("", f"{what} came to {values_of([first, last])}, the highest and lowest of {len(ranked)}")

    winner = f"“{first}” is better" if len(ranked) == 2 else f"“{first}” is the best of {len(ranked)}"
    if rivals := [choice for choice in ranked[1:] if choice not in behind]:
        close = _quoted(rivals) if len(rivals) <= 2 else f"{len(rivals)} others"
        is_tied = said[first] == said[rivals[-1]]
        winner += f", level with {close}" if is_tied else f", though not clearly ahead of {close}"
    party = f"For {metric.for_whom}, " if metric and metric.for_whom else ""
    return Comparison(party + winner, f"{what} came to {said[first]}, against {values_of([behind[0], behind[-1]])}")


def _quoted(choices: Iterable[str]) -> str:
    return listed([f"“{choice}”" for choice in choices])


def _differ(one: np.ndarray, other: np.ndarray, exact: bool) -> bool:
    """Whether the 95% interval of their difference leaves out zero. Seeds are paired, as far as both go."""
    seeds = min(len(one), len(other))
    gap = estimate(one[:seeds] - other[:seeds], "every" if exact else "mean")
    rounding = _SAME * max(abs(one.mean()), abs(other.mean()))
    return gap.low > rounding or gap.high < -rounding
