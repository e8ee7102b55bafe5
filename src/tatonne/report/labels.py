"""Plain words where a panel has only a column's name."""

from collections.abc import Mapping
from typing import Any

from tatonne.core.panels import Bars, HeatMap, Lines, Metric, Panel


def in_words(column: str) -> str:
    """`best_payoff.1` is "best payoff: 1". The path of a setting stays as it is typed."""
    name, _, part = column.partition(".")
    if name in ("world", "agents", "record") or " " in column:
        return column
    return name.replace("_", " ") + (f": {part}" if part else "")


def with_unit(column: str, metric: Metric | None) -> str:
    """A fraction needs no unit, since its numbers are percentages."""
    return in_words(column) + (f" ({metric.unit})" if metric and metric.unit not in ("", "fraction") else "")


def labelled(panel: Panel, meanings: Mapping[str, Metric]) -> Panel:
    """The panel, with each title or label that repeats its column's name put into words."""
    match panel:
        case Lines():
            columns = {"x": panel.x, "y": next(iter(panel.y), "")}
        case Bars():
            columns = {"y": panel.y}
        case HeatMap():
            columns = {"z": panel.z}
        case _:
            return panel
    changes: dict[str, Any] = {}
    for axis, column in columns.items():
        label = getattr(panel, f"{axis}_label")
        if label == column:
            # A signal may share its name with the metric that sums it up, and not its unit.
            metric = None if panel.table.endswith("series") else meanings.get(column)
            changes[f"{axis}_label"] = with_unit(column, metric)
            if metric and metric.unit == "fraction":
                changes["percent_x" if axis == "x" else "percent"] = True
        elif label.startswith(f"{column} ("):
            changes[f"{axis}_label"] = in_words(column) + label.removeprefix(column)
    if panel.title in (names := [*columns.values()]) or panel.title == " against ".join(reversed(names)):
        words = " against ".join(map(in_words, panel.title.split(" against ")))
        changes["title"] = words[:1].upper() + words[1:]
    return panel.replace(**changes) if changes else panel
