"""Results' panels, drawn and put in order. The report and the notebook both show these."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from tatonne.core.panels import Animation, Bars, Figure, HeatMap, Lines, Panel, Table, Text
from tatonne.core.result import Result
from tatonne.report import charts
from tatonne.report.colours import Colours
from tatonne.report.labels import labelled
from tatonne.report.lines import lines
from tatonne.report.plotting import Chart
from tatonne.report.tables import Cells, cells


@dataclass(frozen=True)
class Arm:
    """One case of one run."""

    label: str
    result: Result
    case: str

    def table(self, name: str) -> pl.DataFrame:
        table = self.result.tables[name]
        return table.filter(pl.col("case") == self.case).drop("case") if self.case else table

    @property
    def panels(self) -> list[Panel]:
        return [labelled(panel, self.result.meanings) for panel in self.result.panels if panel.case == self.case]


@dataclass
class Card:
    """A drawn panel, for the template."""

    panel: Panel
    chart: int | None = None
    """Its place among the page's figures."""
    instead: str = "This run has no values to draw."
    """What is said where there is no chart."""
    cells: Cells | None = None
    beside: Sequence["Card"] = ()

    @property
    def is_words(self) -> bool:
        return isinstance(self.panel, Table | Text)


class Drawn(NamedTuple):
    """All that some results show."""

    runs: list[Arm]
    arms: list[Arm]
    sections: list[tuple[str, list[Card]]]
    """Each with its heading."""
    figures: list[Chart]


def draw(results: Sequence[Result]) -> Drawn:
    """Each run's own panels, then the charts that several cases share, then each case's."""
    titles = [result.title for result in results]
    labels = [title if titles.count(title) == 1 else f"{title} ({i + 1})" for i, title in enumerate(titles)]
    runs = [Arm(label, result, "") for label, result in zip(labels, results, strict=True)]
    arms = [
        Arm(" · ".join(filter(None, (run.label if len(runs) > 1 else "", case))), run.result, case)
        for run in runs
        for case in run.result.cases
    ]
    figures: list[Chart] = []
    # In the sections that set cases side by side, colours stand for cases.
    of_cases = Colours()
    overlays = list(_overlays(arms, figures, of_cases))
    overviews = [(run.label if len(runs) > 1 else "Overview", run) for run in runs if run.result.cases != [""]]
    drawn = [(heading, _cards(run, figures, of_cases)) for heading, run in overviews]
    drawn.append(("Side by side", overlays))
    drawn += [(arm.label, _cards(arm, figures, Colours(arm.panels))) for arm in arms]

    return Drawn(runs, arms, [(heading, cards) for heading, cards in drawn if cards], figures)


def _cards(arm: Arm, figures: list[Chart], colours: Colours) -> list[Card]:
    panels = arm.panels
    # Single bars take their colours from the curves, and so are drawn after them.
    in_turn = sorted(range(len(panels)), key=lambda index: isinstance(panels[index], Bars))
    cards = {index: _draw(panels[index], arm, figures, colours) for index in in_turn}
    return [cards[index] for index in range(len(panels))]


def _draw(panel: Panel, arm: Arm, figures: list[Chart], colours: Colours) -> Card:
    beside = []
    match panel:
        case Lines() | Bars() | HeatMap() | Animation() | Table() if panel.table not in arm.result.tables:
            return Card(Text(title=panel.title, note="This run did not record what this panel draws."))
        case Text():
            return Card(panel)
        case Table():
            return Card(panel, cells=cells(panel, arm.table(panel.table), arm.result.meanings))
        case Lines() | Bars() | HeatMap() | Animation() if arm.table(panel.table).is_empty():
            return Card(panel)
        case Lines():
            chart = lines(panel, {"": arm.table(panel.table)}, colours)
        case Bars():
            chart = charts.bars(panel, arm.table(panel.table), colours)
        case HeatMap():
            chart = charts.heat_map(panel, arm.table(panel.table))
        case Figure():
            chart = charts.figure(panel, colours)
        case Animation():
            beside = [_draw(small, arm, figures, colours) for small in panel.beside]
            chart = charts.animation(panel, arm.table(panel.table))
    return _card(panel, chart, figures, beside)


def _card(panel: Panel, chart: Chart, figures: list[Chart], beside: Sequence[Card] = ()) -> Card:
    if not chart["traces"]:
        return Card(panel)
    if isinstance(panel, Lines) and not any(y for trace in chart["traces"] for y in trace["y"]):
        return Card(panel, instead="Zero throughout.")
    figures.append(charts.with_ticks(chart))
    return Card(panel, chart=len(figures) - 1, beside=beside)


def _overlays(arms: Sequence[Arm], figures: list[Chart], colours: Colours) -> Iterator[Card]:
    """Each single-line chart that several arms have, drawn once with a line for each."""
    alike: dict[str, tuple[Lines, dict[str, pl.DataFrame]]] = {}
    for arm in arms:
        for panel in arm.panels:
            if isinstance(panel, Lines) and panel.by is None and len(panel.y) == 1:
                alike.setdefault(panel.title, (panel, {}))[1][arm.label] = arm.table(panel.table)
    for panel, tables in alike.values():
        if len(tables) > 1:
            tables = {arm.label: tables.get(arm.label, pl.DataFrame()) for arm in arms}
            yield _card(panel, lines(panel, tables, colours), figures)
