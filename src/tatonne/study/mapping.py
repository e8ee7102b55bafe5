"""A study's pictures: each check and each metric, over the fields that decide it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from tatonne.core.numbers import listed
from tatonne.core.panels import Bars, HeatMap, Lines, Metric, Panel, Table, name_in_words
from tatonne.study.deciding import binned, deciding_pair, explained_share
from tatonne.study.ranges import Axes, Range
from tatonne.study.tabulating import CHECK

_SCORES = {"pass": 1.0, "inconclusive": 0.5, "fail": 0.0}


@dataclass
class Maps:
    """Panels, and the tables that they read."""

    panels: list[Panel] = field(default_factory=list)
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)

    def named(self, table: pl.DataFrame) -> str:
        """Keep a table for the next panel, and give its name."""
        name = f"map-{len(self.tables) + 1}"
        self.tables[name] = table
        return name


def maps(table: pl.DataFrame, axes: Axes, metrics: Mapping[str, Metric | None], flaws: Collection[str] = ()) -> Maps:
    """A picture of each check in a study's table, and of some metrics.

    Args:
        table: With a row for each setting.
        axes: The fields that were varied.
        metrics: The meaning of each metric to draw, by its column.
        flaws: The names of the checks whose claims are bad news.
    """
    paths, found = list(axes), Maps()
    checks = [name for name in table.columns if name.startswith(CHECK)]
    cells = binned(table, paths)
    passes = cells.with_columns((pl.col(name) == "pass").cast(pl.Float64) for name in checks)
    for name in checks:
        shown = deciding_pair(passes, paths, name)
        is_mixed = cells.select(pl.col(name).drop_nulls().n_unique().over(shown).max()).item() > 1
        scores = passes if is_mixed else cells.with_columns(pl.col(name).replace_strict(_SCORES, default=None))
        panel = _verdict_map(found.named(_means(scores, shown, name)), axes, shown, name, is_mixed)
        found.panels.append(panel.replace(flaw=panel.title in flaws))
    for name in metrics:
        shown = deciding_pair(cells, paths, name)
        found.panels.append(_metric_map(found.named(_means(cells, shown, name)), axes, shown, name, table))
    labels = {name: name for name in checks} | {name: name_in_words(name, metric) for name, metric in metrics.items()}
    if len(paths) > 2 and labels:
        found.panels.append(_influence(found, passes, paths, labels))
    return found


def _means(cells: pl.DataFrame, shown: Sequence[str], column: str) -> pl.DataFrame:
    """A row for each cell of a map. A map of one field is a strip, whose only row is `all`."""
    means = cells.group_by(shown, maintain_order=True).agg(pl.col(column).fill_nan(None).mean())
    return means.with_columns(all=pl.lit("all"))


def _placed(table: str, axes: Axes, shown: Sequence[str]) -> dict[str, object]:
    """The settings of a panel that put some fields on its axes."""
    placed: dict[str, object] = {"table": table, "y": "all", "y_label": ""}
    for letter, path in zip("xy", shown, strict=False):
        is_log = isinstance(axis := axes[path], Range) and axis.log
        placed |= {letter: path, f"{letter}_label": path, f"log_{letter}": is_log}
    return placed


def _others(axes: Axes, shown: Sequence[str]) -> str:
    return listed([path for path in axes if path not in shown])


def _verdict_map(table: str, axes: Axes, shown: Sequence[str], column: str, is_mixed: bool) -> HeatMap:
    others = _others(axes, shown)
    if is_mixed:
        note = f"The share of settings that pass, over {others or 'those in each cell'}."
    else:
        note = f"The verdict does not depend on {others}." if others else ""
    colours = {"z": column, "z_label": "settings that pass" if is_mixed else "verdict", "percent": is_mixed}
    words = {"title": column.removeprefix(CHECK), "note": note, "verdicts": True}
    return HeatMap.model_validate(_placed(table, axes, shown) | colours | words)


def _metric_map(table: str, axes: Axes, shown: Sequence[str], column: str, rows: pl.DataFrame) -> Panel:
    others = _others(axes, shown)
    placed = _placed(table, axes, shown) | {"title": column, "note": others and f"The mean over {others}."}
    if len(shown) > 1:
        return HeatMap.model_validate(placed | {"z": column, "z_label": column})
    if rows[shown[0]].dtype.is_numeric():
        return Lines.model_validate(placed | {"y": {column: column}, "y_label": column})
    return Bars.model_validate(placed | {"y": column, "y_label": column})


def _influence(found: Maps, cells: pl.DataFrame, paths: Sequence[str], labels: Mapping[str, str]) -> Table:
    shares = {path: [explained_share(cells, [path], column) for column in labels] for path in paths}
    return Table(
        title="Which fields matter",
        note="The share of the variation in each check and metric that each field explains alone.",
        table=found.named(pl.DataFrame({"check or metric": list(labels.values()), **shares})),
        units=dict.fromkeys(paths, "fraction"),
        wide=True,
    )
