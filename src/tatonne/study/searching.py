"""Searching a scenario's fields by evolution, with agents learning afresh under every candidate."""

from collections.abc import Callable
from math import ceil
from typing import Any

import numpy as np

from tatonne.core.errors import InputError
from tatonne.core.progress import progress
from tatonne.learners import evolution
from tatonne.scenario.reading import Scenario
from tatonne.study.evaluating import Row
from tatonne.study.ranges import Axes, Setting, setting_at
from tatonne.study.sweeping import run_settings
from tatonne.study.workers import Runner

_POPULATION = 32
_PATIENCE = 3
"""Candidates that repeat do not count, so a search may take up to this many times the generations."""


def search(
    run: Runner, axes: Axes, rank: Callable[[Row], Any], candidates: int, size: int
) -> tuple[list[Setting], list[Row]]:
    """Every distinct candidate tried, best first. `rank` gives a row's sort key, lowest best."""
    if not 2 <= candidates <= 1_000_000:
        raise InputError(f"candidates = {candidates}: give from 2 to 1,000,000.")
    population = ceil(candidates / ceil(candidates / _POPULATION))
    state, tried = evolution.start(np.full(len(axes), 0.5), 0.35), dict[str, tuple[Setting, Row]]()
    with progress("searching", candidates) as advance:
        for _ in range(_PATIENCE * ceil(candidates / population)):
            points = evolution.ask(state, population).clip(0, 1)
            settings = [setting_at(axes, point) for point in points]
            new = list({repr(setting): setting for setting in settings if repr(setting) not in tried}.values())
            if not (new := new[: candidates - len(tried)]):
                break
            # Batches of one size share a compiled program, so the last few are filled up with repeats.
            filled = [new[i % len(new)] for i in range(population if size > 1 else len(new))]
            tried |= {
                repr(setting): (setting, row)
                for setting, row in zip(filled, run_settings(run, filled, size), strict=True)
            }
            advance(len(new))
            if len(tried) < candidates:
                order = sorted(range(population), key=lambda i: rank(tried[repr(settings[i])][1]))
                state = evolution.tell(state, points, np.argsort(order))
    ranked = sorted(tried.values(), key=lambda pair: rank(pair[1]))
    if ranked[0][1]["error"]:
        raise InputError(f"no candidate could be run: {ranked[0][1]['error']}")
    return [setting for setting, _ in ranked], [row for _, row in ranked]


def fresh_seeds(base: Scenario) -> Setting:
    """Four times as many as the search had, and none of them."""
    return {"seed": base.document.seed + base.document.seeds, "seeds": 4 * base.document.seeds}


def in_words(setting: Setting) -> str:
    return ", ".join(
        f"{path} = {value:.4g}" if isinstance(value, float) else f"{path} = {value}" for path, value in setting.items()
    )
