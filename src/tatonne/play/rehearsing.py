"""Trying each treatment for a few steps, so that what cannot work is refused before anyone is invited."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from pydantic_core import to_json

from tatonne.core.checks import Check
from tatonne.core.errors import InputError, suggest
from tatonne.engine.tabulate import metrics_of
from tatonne.play.game import Game
from tatonne.play.treatments import Treatment
from tatonne.scenario.reading import Scenario

_STEPS = 5
_MOST_VIEW_BYTES = 200_000


def sort_checks(scenario: Scenario, treatments: Sequence[Treatment]) -> tuple[list[Check], dict[str, str]]:
    """The checks that this sitting can judge, and by name why it cannot judge the others."""
    measured = {}
    for treatment in treatments:
        measured[treatment.name] = {
            "own_moves",
            *metrics_of(treatment.plan, _rehearsal(treatment).accumulated(), seeds=1),
        }
    pages = {treatment.name: treatment.page for treatment in treatments}
    judged, reasons = [], {}
    for check in scenario.document.checks:
        cases = [name for name in check.cases_among([case.name for case in scenario.cases]) if name in measured]
        if not cases or check.minus_case not in (None, *measured):
            reasons[check.name] = "it needs a case that is not one of the treatments"
            continue
        if any(treatment.page.has_random_agents for treatment in treatments):
            reasons[check.name] = "random agents play here, and not the study's own"
            continue
        try:
            for name in cases:
                check.require_metrics(measured[name])
        except InputError:
            if (simulated := pages[name].simulated_metrics()) is None:
                raise
            check.require_metrics({*simulated, *measured[name]})
            reasons[check.name] = "only a simulation gives its metric"
        else:
            judged.append(check)
    return judged, reasons


def require_repeatable(treatment: Treatment) -> None:
    """A sitting resumes by playing its moves again, so a seed must always give the same game.

    This also compiles all that the games need, which would otherwise hold up the first of them.
    """
    first, second = ([step.rewards for step in _rehearsal(treatment).steps] for _ in range(2))
    if not np.array_equal(first, second, equal_nan=True):
        raise InputError(
            "two games of one seed differ, so a sitting could not resume. Draw from the key, and keep all memory in "
            "the state."
        )


def _rehearsal(treatment: Treatment) -> Game:
    steps = min(treatment.plan.steps, _STEPS)
    game = Game(replace(treatment, plan=replace(treatment.plan, steps=steps)), treatment.plan.seed)
    while not game.is_over:
        game.step({})
    for seat in treatment.people:
        _require_showable(game, seat)
    return game


def _require_showable(game: Game, seat: str) -> None:
    role, place, _ = game.treatment.seats[seat]
    labels = f"play.roles.{role.name}.observations"
    known = game.treatment.page.show(role, game.fields[role.name], place)
    # A label that is misspelt could leave on show a field that was meant to be hidden.
    for field in game.treatment.wordings[role.name].observations.keys() - known.keys():
        raise InputError(f"{labels}: it observes no {field!r}. {suggest(field, known)}")
    if (size := len(to_json(game.shown(seat)))) > _MOST_VIEW_BYTES:
        raise InputError(
            f"what a {role.name} observes takes {size:,} bytes; the limit is {_MOST_VIEW_BYTES:,}. Hide the largest "
            f'fields, with {labels}.FIELD = "".'
        )
