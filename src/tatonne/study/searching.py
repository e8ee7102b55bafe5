"""Searching a scenario's fields by evolution, with agents learning afresh under every candidate."""

from collections.abc import Callable
from math import ceil
from typing import NamedTuple

import numpy as np

from tatonne.core.errors import InputError
from tatonne.core.progress import progress
from tatonne.learners import evolution
from tatonne.scenario.reading import Scenario
from tatonne.study.ranges import Axes, Setting, setting_at
from tatonne.study.rows import Row
from tatonne.study.sweeping import run_settings
from tatonne.study.workers import Runner

_POPULATION = 32
_FIRST_SPREAD = 0.35  # of each range, so that the first generation reaches its ends
_PATIENCE = 3
"""Candidates that repeat do not count, so a search may take up to this many times the generations."""


class _Candidate(NamedTuple):
    setting: Setting
    row: Row


def search(
    run: Runner, axes: Axes, rank: Callable[[Row], float | tuple[float, ...]], candidates: int, size: int
) -> tuple[list[Setting], list[Row]]:
    """Every distinct candidate tried, best first. `rank` gives a row's sort key, lowest best."""
    if not 2 <= candidates <= 1_000_000:
        raise InputError(f"candidates = {candidates}: give from 2 to 1,000,000.")
    population = ceil(candidates / ceil(candidates / _POPULATION))
    state = evolution.start(np.full(len(axes), 0.5), _FIRST_SPREAD)
    tried: dict[str, _Candidate] = {}
    with progress("searching", candidates) as advance:
        for _ in range(_PATIENCE * ceil(candidates / population)):
            points = evolution.ask(state, population).clip(0, 1)
            settings = [setting_at(axes, point) for point in points]
            untried = {repr(setting): setting for setting in settings if repr(setting) not in tried}
            new = list(untried.values())[: candidates - len(tried)]
            if not new:
                break
            # Batches of one size share a compiled program, so the last few are filled up with repeats.
            filled = [new[i % len(new)] for i in range(population if size > 1 else len(new))]
            for setting, row in zip(filled, run_settings(run, filled, size), strict=True):
                tried[repr(setting)] = _Candidate(setting, row)
            advance(len(new))
            if len(tried) < candidates:
                ranks = [rank(tried[repr(setting)].row) for setting in settings]
                order = sorted(range(population), key=ranks.__getitem__)
                state = evolution.tell(state, points, np.argsort(order))
    ranked = sorted(tried.values(), key=lambda candidate: rank(candidate.row))
    settings, rows = [candidate.setting for candidate in ranked], [candidate.row for candidate in ranked]
    if rows[0].error:
        raise InputError(f"no candidate could be run: {rows[0].error}")
    return settings, rows


def fresh_seeds(base: Scenario) -> Setting:
    """The seeds that confirm a search: four times as many as it had, and none of the same."""
    return {"seed": base.document.seed + base.document.seeds, "seeds": 4 * base.document.seeds}
