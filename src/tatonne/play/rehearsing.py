"""Trying each treatment for one step, so that what cannot work is refused before anyone is invited."""

from collections.abc import Sequence
from dataclasses import replace

from pydantic_core import to_json

from tatonne.core.checks import Check
from tatonne.core.errors import InputError, suggest
from tatonne.engine.tabulate import metrics_of
from tatonne.play.game import Game
from tatonne.play.treatments import Treatment
from tatonne.scenario.reading import Scenario

_MOST_VIEW_BYTES = 200_000


def sort_checks(scenario: Scenario, treatments: Sequence[Treatment]) -> tuple[list[Check], dict[str, str]]:
    """The checks that this sitting can judge, and by name why it cannot judge the others."""
    measured = {}
    for treatment in treatments:
        measured[treatment.name] = {"own_moves", *metrics_of(treatment.plan, rehearsal(treatment).books(), seeds=1)}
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


def rehearsal(treatment: Treatment) -> Game:
    """A game of one step. It also compiles all that later games need, which would otherwise hold up the first."""
    game = Game(replace(treatment, plan=replace(treatment.plan, steps=1)), treatment.plan.seed)
    game.step({})
    for name, seat in {treatment.seats[seat].role.name: seat for seat in treatment.people}.items():
        role, place, _ = treatment.seats[seat]
        known = treatment.page.show(role, game.fields[name], place)
        # A label that is misspelt could leave on show a field that was meant to be hidden.
        for field in treatment.wordings[name].observations.keys() - known.keys():
            raise InputError(f"play.roles.{name}.observations: it observes no {field!r}. {suggest(field, known)}")
        if (size := len(to_json(game.shown(seat)))) > _MOST_VIEW_BYTES:
            raise InputError(
                f"what a {name} observes takes {size:,} bytes; the limit is {_MOST_VIEW_BYTES:,}. Hide the largest "
                f'fields, with play.roles.{name}.observations.FIELD = "".'
            )
    return game
