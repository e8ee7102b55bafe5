"""The report's frame: verdicts first, then each run's panels, then metrics and settings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
import tomli_w
from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs
from pydantic_core import to_json

from tatonne.core import folders
from tatonne.core.files import write_text
from tatonne.core.panels import Animation, Bars, Figure, HeatMap, Lines, Panel, Table, Text
from tatonne.core.result import Result
from tatonne.report import charts
from tatonne.report.differences import differences, settings_of
from tatonne.report.labels import labelled
from tatonne.report.numbers import show, show_finding, show_interval
from tatonne.report.tables import Cells, cells

_MOST_ARMS_ACROSS = 6


@dataclass(frozen=True)
class _Arm:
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
class _Card:
    """A drawn panel, for the template."""

    panel: Panel
    chart: int | None = None
    """Its place among the page's figures."""
    instead: str = "This run has no values to draw."
    """What is said where there is no chart."""
    cells: Cells | None = None
    beside: Sequence["_Card"] = ()


def write_report(runs: Sequence[Result | str | Path], path: str | Path, *, overwrite: bool = False) -> Path:
    """Draw one run, or compare several. Each is a Result or a run folder."""
    results = [run if isinstance(run, Result) else folders.load(run) for run in runs]
    write_text(Path(path), render(results), overwrite=overwrite)
    return Path(path)


def render(results: Sequence[Result]) -> str:
    """The whole page, needing no network."""
    titles = [result.title for result in results]
    labels = [title if titles.count(title) == 1 else f"{title} ({i + 1})" for i, title in enumerate(titles)]
    runs = [_Arm(label, result, "") for label, result in zip(labels, results, strict=True)]
    arms = [
        _Arm(" · ".join(filter(None, (run.label if len(runs) > 1 else "", case))), run.result, case)
        for run in runs
        for case in run.result.cases
    ]
    figures: list[charts.Chart] = []
    sections = [(run.label if len(runs) > 1 else "Overview", run) for run in runs if run.result.cases != [""]]
    drawn = [(heading, [_draw(panel, arm, figures) for panel in arm.panels]) for heading, arm in sections]
    drawn.append(("Side by side", list(_overlays(arms, figures))))
    drawn += [(arm.label, [_draw(panel, arm, figures) for panel in arm.panels]) for arm in arms]

    # With many cases in one run, their names say what differs.
    compared = arms if len(runs) > 1 or len(arms) <= _MOST_ARMS_ACROSS else []
    environment = Environment(loader=PackageLoader("tatonne.report"), autoescape=True, undefined=StrictUndefined)
    return environment.get_template("page.html").render(
        title=" vs ".join(labels),
        runs=runs,
        sections=[(heading, cards) for heading, cards in drawn if cards],
        metrics=_metrics(arms),
        compared=[arm.label for arm in compared],
        differences=differences([settings_of(arm.result, arm.case) for arm in compared]),
        # Every "<" is inside a JSON string, so escaping it keeps the data from closing its script element.
        figures=to_json(figures, inf_nan_mode="null").decode().replace("<", r"\u003c"),
        plotly=get_plotlyjs(),
        show=show,
        show_finding=show_finding,
        show_interval=show_interval,
        as_toml=tomli_w.dumps,
    )


def _draw(panel: Panel, arm: _Arm, figures: list[charts.Chart]) -> _Card:
    beside = []
    match panel:
        case Lines() | Bars() | HeatMap() | Animation() | Table() if panel.table not in arm.result.tables:
            return _Card(Text(title=panel.title, note="This run did not record what this panel draws."))
        case Text():
            return _Card(panel)
        case Table():
            return _Card(panel, cells=cells(panel, arm.table(panel.table), arm.result.meanings))
        case Lines() | Bars() | HeatMap() | Animation() if arm.table(panel.table).is_empty():
            return _Card(panel)
        case Lines():
            chart = charts.lines(panel, {"": arm.table(panel.table)})
        case Bars():
            chart = charts.bars(panel, arm.table(panel.table))
        case HeatMap():
            chart = charts.heat_map(panel, arm.table(panel.table))
        case Figure():
            chart = charts.figure(panel)
        case Animation():
            beside = [_draw(lines, arm, figures) for lines in panel.beside]
            chart = charts.animation(panel, arm.table(panel.table))
    return _card(panel, chart, figures, beside)


def _card(panel: Panel, chart: charts.Chart, figures: list[charts.Chart], beside: Sequence[_Card] = ()) -> _Card:
    if not chart["traces"]:
        return _Card(panel)
    if isinstance(panel, Lines) and not any(y for trace in chart["traces"] for y in trace["y"]):
        return _Card(panel, instead="Zero throughout.")
    figures.append(charts.with_ticks(chart))
    return _Card(panel, chart=len(figures) - 1, beside=beside)


def _overlays(arms: Sequence[_Arm], figures: list[charts.Chart]) -> Iterator[_Card]:
    """Each single-line chart that several arms have, drawn once with a line for each."""
    alike: dict[str, tuple[Lines, dict[str, pl.DataFrame]]] = {}
    for arm in arms:
        for panel in arm.panels:
            if isinstance(panel, Lines) and panel.by is None and len(panel.y) == 1:
                alike.setdefault(panel.title, (panel, {}))[1][arm.label] = arm.table(panel.table)
    for panel, tables in alike.values():
        if len(tables) > 1:
            tables = {arm.label: tables.get(arm.label, pl.DataFrame()) for arm in arms}
            yield _card(panel, charts.lines(panel, tables), figures)


def _metrics(arms: Sequence[_Arm]) -> dict[str, Any]:
    estimates = {arm.label: arm.result.metrics_of(arm.case) for arm in arms}
    names = dict.fromkeys(name for found in estimates.values() for name in found)
    checked = {check.metric for arm in arms for check in arm.result.checks}
    arms_across = len(arms) <= _MOST_ARMS_ACROSS
    return {
        "names": list(names) if arms_across else sorted(names, key=lambda name: name not in checked),
        "meanings": {name: meaning for arm in arms for name, meaning in arm.result.meanings.items()},
        "estimates": estimates,
        "arms_across": arms_across,
    }
