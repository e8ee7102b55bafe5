"""Plain words where a panel has only a column's name."""

from collections.abc import Mapping

from tatonne.core.numbers import capitalised, is_fraction, with_unit
from tatonne.core.panels import Bars, HeatMap, Lines, Metric, Panel, name_in_words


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
    # A signal may share its name with the metric that sums it up, and not its unit.
    known = {} if panel.table.endswith("series") else meanings
    changes: dict[str, object] = {}
    for axis, column in columns.items():
        label = getattr(panel, f"{axis}_label")
        if label == column:
            changes[f"{axis}_label"] = with_unit(column, known.get(column))
            if is_fraction(known.get(column)):
                changes["percent_x" if axis == "x" else "percent"] = True
        elif label.startswith(f"{column} ("):
            changes[f"{axis}_label"] = name_in_words(column, known.get(column)) + label.removeprefix(column)
    named = panel.title.split(" against ")
    if set(named) <= set(columns.values()):
        changes["title"] = capitalised(" against ".join(name_in_words(name, known.get(name)) for name in named))
    return panel.replace(**changes) if changes else panel
