"""What a scenario with `[compare]` tables adds to its cases' results: which case is better, and charts of them all."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from tatonne.core import answers
from tatonne.core.numbers import listed
from tatonne.core.panels import Bars, HeatMap, Panel, Text
from tatonne.core.result import Result
from tatonne.scenario.reading import Scenario

_MOST_CASES_IN_DETAIL = 6


def compared(scenario: Scenario, result: Result, headline: Sequence[str], own_answers: Sequence[str]) -> Result:
    """The combined result of a scenario's cases, with its answer and an overview chart of each headline metric.

    Args:
        scenario: One with `[compare]` tables.
        result: All its cases, combined.
        headline: The metrics to compare them by.
        own_answers: What each case's world said of it alone.
    """
    cases, axes = scenario.cases, list(scenario.document.compare)
    labels = pl.DataFrame(
        {
            "case": [case.name for case in cases],
            "first": [case.choices[axes[0]] for case in cases],
            "rest": ["/".join(case.choices[axis] for axis in axes[1:]) for case in cases],
        }
    )
    charted = list(dict.fromkeys(headline))
    table = labels.join(result.tables["metrics"].select("case", *charted), on="case", maintain_order="left")
    panels = [_overview(result, metric, axes) for metric in charted]
    if len(cases) <= _MOST_CASES_IN_DETAIL:
        said = zip(cases, own_answers, strict=True)
        panels += [Text(title="In this case", note=answer, case=case.name) for case, answer in said if answer]
        panels += result.panels
    tables = {**result.tables, "comparison": table}
    return replace(result, panels=tuple(panels), tables=tables, answer=_answer(scenario, result, charted))


def _answer(scenario: Scenario, result: Result, headline: Sequence[str]) -> str:
    """The ranking along the first axis that offers a choice, on average over the others."""
    offered = [axis for axis, choices in scenario.document.compare.items() if len(choices) > 1]
    if not offered:
        return answers.of_figures(result, headline)
    ranked, *averaged = offered
    choices = {
        choice: [case.name for case in scenario.cases if case.choices[ranked] == choice]
        for choice in scenario.document.compare[ranked]
    }
    ranking = answers.of_cases(result, headline, choices)
    if ranking and averaged:
        return f"{ranking} These are means over every choice of {listed(averaged)}."
    return ranking or answers.of_cases(result, headline, {case: [case] for case in result.cases})


def _overview(result: Result, metric: str, axes: Sequence[str]) -> Panel:
    """A label that repeats its column's name is put into words when it is drawn."""
    known = result.meanings.get(metric)
    shared = {"title": metric, "note": known.meaning if known else "", "table": "comparison"}
    across = {"x": "first", "x_label": axes[0]}
    if len(axes) == 1:
        return Bars.model_validate(shared | across | {"y": metric, "y_label": metric})
    down = {"y": "rest", "y_label": " / ".join(axes[1:])}
    return HeatMap.model_validate(shared | across | down | {"z": metric, "z_label": metric})
