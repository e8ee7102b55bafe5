"""Bars, heat maps, animations and ready-made figures, as Plotly charts."""

from collections.abc import Mapping
from math import isfinite

import polars as pl

from tatonne.core.numbers import FRACTION, show, show_interval
from tatonne.core.panels import Animation, Bars, Figure, HeatMap, Stroke
from tatonne.core.statistics import Estimate, estimate, of_amount, of_share
from tatonne.report.axes import PERCENT, ticks
from tatonne.report.colours import NEUTRAL, Colours, colour, tint
from tatonne.report.plotting import Chart, Settings, axes_of, parts_of, rounded, values_of

_UNDER_TEXT = [[0, "#fdf6d8"], [0.5, "#a5dbc8"], [1, "#4a9fdc"]]
_RED_TO_GREEN = [[0, "#e5695e"], [0.5, "#f3c969"], [1, "#bfe8d3"]]
_COLOUR_BAR = {"thickness": 12, "outlinewidth": 0, "xpad": 4}
_VERDICTS = {0: "fail", 0.5: "inconclusive", 1: "pass"}
_GREY_TO_PURPLE = [[0, "#e6e9ed"], [0.5, "#f3c969"], [1, "#c3a3e6"]]
_FLAWS = {0: "not found", 0.5: "inconclusive", 1: "found"}
_MOST_NAMED_COLUMNS, _MOST_NAMED_ROWS = 12, 60
_MARGIN = 0.03  # of an animation's range, on each side


def with_ticks(chart: Chart) -> Chart:
    """The chart, with ticks that suit the numbers on each axis."""
    layout = dict(chart["layout"])
    shown = [*chart["traces"], *(curve for frame in chart.get("frames", ()) for curve in frame)]
    for letter in "xy":
        values = [value for trace in shown for value in trace.get(letter, ())]
        layout[f"{letter}axis"] = ticks(layout.get(f"{letter}axis", {}), values)
    return chart | {"layout": layout}


def bars(panel: Bars, table: pl.DataFrame, colours: Colours) -> Chart:
    """Groups stand upright. Single bars lie flat, with room for their names and values."""
    layout = axes_of(panel)
    layout["xaxis"]["type"] = "category"
    parts = parts_of(table.fill_nan(None).drop_nulls(panel.y), panel.by)
    groups = {name: _heights(panel, rows) for name, rows in parts}
    is_flat = len(groups) == 1
    traces = [_bar(panel, name, heights, is_flat, colours) for name, heights in groups.items() if heights]
    if is_flat and traces:
        (heights,) = groups.values()
        words = [show(height.value, FRACTION if panel.percent else None) for height in heights.values()]
        beside = {"xref": "paper", "x": 1, "xanchor": "left", "showarrow": False}
        layout = {
            "xaxis": layout["yaxis"],
            "yaxis": layout["xaxis"] | {"autorange": "reversed"},
            "height": min(100 + 40 * len(words), 280),
            "annotations": [beside | {"y": place, "text": word} for place, word in enumerate(words)],
            "margin": {"r": 14 + 7 * max(map(len, words))},
        }
    return {"traces": traces, "layout": layout | {"showlegend": len(traces) > 1}}


def _heights(panel: Bars, rows: pl.DataFrame) -> dict[str, Estimate]:
    heights = {}
    for name, part in parts_of(rows, panel.x):
        samples = part[panel.y].to_numpy().astype(float)
        found = estimate(samples)
        if isfinite(found.value):
            heights[name] = of_share(found, samples) if panel.percent else of_amount(found, samples)
    return heights


def _bar_colours(group: str, heights: Mapping[str, Estimate], colours: Colours) -> str | list[str]:
    """A group has a colour of its own. Single bars have those of the curves that share their names."""
    return colour(colours.of(group)) if group else [colours.known(name) or NEUTRAL for name in heights]


def _bar(panel: Bars, group: str, heights: Mapping[str, Estimate], is_flat: bool, colours: Colours) -> Settings:
    metric = FRACTION if panel.percent else None
    names, values = "yx" if is_flat else "xy"
    above, below, hints = [], [], []
    for name, height in heights.items():
        has_interval = isfinite(height.high)
        above.append(height.high - height.value if has_interval else 0)
        below.append(height.value - height.low if has_interval else 0)
        span = show_interval(height.low, height.high, metric) if has_interval else ""
        hints.append(" · ".join(filter(None, (group, name, show(height.value, metric), span))))
    whiskers = {"array": above, "arrayminus": below, "symmetric": False, "visible": any(above + below)}
    return {
        "type": "bar",
        "name": group,
        "orientation": "h" if is_flat else "v",
        names: list(heights),
        values: [height.value for height in heights.values()],
        f"error_{values}": whiskers | {"thickness": 1, "width": 3, "color": "#333"},
        "marker": {"color": _bar_colours(group, heights, colours), "opacity": 0.7},
        "hoverinfo": "text",
        "hovertext": hints,
    }


def heat_map(panel: HeatMap, table: pl.DataFrame) -> Chart:
    """A cell for each pair of x and y. Where there are few enough, each shows its value."""
    z = pl.col(panel.z).cast(pl.Float64).fill_nan(None).mean()
    cells = table.group_by(x=panel.x, y=panel.y, maintain_order=True).agg(z=z).drop_nulls(["x", "y"])
    layout = axes_of(panel)
    trace: Settings = {name: values_of(cells[name]) for name in "xyz"}
    for letter in "xy":
        axis, distinct = layout[f"{letter}axis"], sorted(set(trace[letter]))
        axis |= {"showgrid": False, "zeroline": False}
        if not cells[letter].dtype.is_numeric():
            axis |= {"type": "category"} | ({"autorange": "reversed"} if letter == "y" else {})
        elif len(distinct) == len(set(map(show, distinct))) <= _MOST_NAMED_COLUMNS:
            axis |= {"type": "category", "categoryarray": list(map(show, distinct))}  # equal cells, each with its value
            trace[letter] = list(map(show, trace[letter]))
    if not panel.y_label and cells["y"].n_unique() == 1:  # a strip
        layout["yaxis"]["visible"], layout["height"] = False, 150

    words = [_cell_in_words(panel, value) for value in trace["z"]]
    trace |= {"type": "heatmap", "colorscale": "Viridis", "hoverongaps": False, "hoverinfo": "text"}
    trace["hovertext"] = [" · ".join(map(str, cell)) for cell in zip(trace["x"], trace["y"], words, strict=True)]
    trace["colorbar"] = _COLOUR_BAR | {"title": {"text": panel.z_label, "side": "right"}}
    trace["colorbar"] |= {"tickformat": PERCENT} if panel.percent else ticks({}, trace["z"])
    trace["colorbar"].pop("range", None)
    if panel.verdicts:
        trace |= {"zmin": 0, "zmax": 1, "colorscale": _GREY_TO_PURPLE if panel.flaw else _RED_TO_GREEN}
    if panel.verdicts and not panel.percent:
        trace["colorbar"] |= {"tickvals": list(_VERDICTS), "ticktext": [_cell_in_words(panel, z) for z in _VERDICTS]}
    if cells["x"].n_unique() <= _MOST_NAMED_COLUMNS and cells["y"].n_unique() <= _MOST_NAMED_ROWS:
        trace |= {"text": words, "texttemplate": "%{text}", "textfont": {"color": "#1d232b", "size": 11}}
        trace |= {"xgap": 1, "ygap": 1} | ({} if panel.verdicts else {"colorscale": _UNDER_TEXT})
    return {"traces": [trace] if cells["z"].count() else [], "layout": layout}


def _cell_in_words(panel: HeatMap, value: float | None) -> str:
    if value is None:
        return ""
    if panel.verdicts:
        words = _FLAWS if panel.flaw else _VERDICTS
        return f"{value:.0%}" if panel.percent else words.get(value, show(value))
    return show(value, FRACTION if panel.percent else None)


def animation(panel: Animation, table: pl.DataFrame) -> Chart:
    """Traces as at the first frame, and for each frame the x and y of those that move."""
    shown = pl.DataFrame({"x": rounded(table[panel.x]), "y": rounded(table[panel.y])})
    grouped = shown.group_by(time=table[panel.frame], name=table[panel.by]).agg("x", "y")
    curves = {(time, name): {"x": x, "y": y} for time, name, x, y in grouped.rows()}
    times = table[panel.frame].drop_nulls().unique().sort().to_list()

    def points(time: object, name: str) -> Settings:
        return curves.get((time, name), {"x": [], "y": []})

    names = list(panel.strokes)
    moving = [index for index, name in enumerate(names) if (None, name) not in curves]
    traces = [_stroke(name, panel.strokes[name]) | points(None, name) for name in names]
    frames = [[points(time, names[index]) for index in moving] for time in times]
    layout: Settings = axes_of(panel) | {"showlegend": True}
    for axis, column, logarithmic in (("xaxis", panel.x, panel.log_x), ("yaxis", panel.y, panel.log_y)):
        values = table[column].log10() if logarithmic else table[column].cast(pl.Float64)
        low, high = values.filter(values.is_finite()).sort().gather([0, -1])
        layout[axis]["range"] = [low - _MARGIN * (high - low), high + _MARGIN * (high - low)]
    if panel.square:
        layout["yaxis"] |= {"scaleanchor": "x", "constrain": "domain", "visible": bool(panel.y_label)}
        layout["xaxis"] |= {"constrain": "domain", "visible": bool(panel.x_label)}
    return {"traces": traces, "layout": layout, "times": times, "moving": moving, "frames": frames}


def _stroke(name: str, stroke: Stroke) -> Settings:
    """Curves with one place in the palette belong to one agent, and are hidden together."""
    trace: Settings = {"name": name, "showlegend": stroke.legend}
    if isinstance(stroke.colour, int):
        trace["legendgroup"] = str(stroke.colour)
    if stroke.marker:
        marker = {"symbol": stroke.marker, "size": stroke.size, "color": colour(stroke.colour)}
        return trace | {"mode": "markers", "marker": marker}
    trace |= {"mode": "lines", "line": {"color": colour(stroke.colour), "dash": stroke.dash, "width": 1.8}}
    return trace | ({"fill": "tozeroy", "fillcolor": tint(stroke.colour)} if stroke.fill else {})


def figure(panel: Figure, colours: Colours) -> Chart:
    """A trace with no colour of its own gets its name's, so that its legend can show it."""

    def coloured(index: int, trace: Settings) -> Settings:
        has_colour = any("color" in trace.get(part, {}) for part in ("line", "marker"))
        if trace.get("type", "scatter") not in ("scatter", "bar"):
            return trace
        own = colour(colours.of(str(trace["name"])) if trace.get("name") and not has_colour else index)
        return trace | {part: {"color": own} | trace.get(part, {}) for part in ("line", "marker")}

    return {"traces": [coloured(index, trace) for index, trace in enumerate(panel.traces)], "layout": panel.layout}
