"""Panels as plotly figures: plain dicts, which the page's script fits to its width, escapes and draws."""

from collections.abc import Iterator, Mapping
from math import isfinite
from typing import Any

import polars as pl

from tatonne.core.panels import Animation, Bars, Figure, HeatMap, Lines, Stroke
from tatonne.core.statistics import estimate
from tatonne.report.axes import PERCENT, ticks
from tatonne.report.numbers import FRACTION, show, show_interval

Chart = dict[str, Any]
PALETTE = [
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"),
    *("#7a4fbf", "#8c6d31", "#222222", "#b2182b", "#9acd32", "#999999"),
]
_DASHES = ("solid", "dash", "dot")
_SYMBOLS = ("circle", "diamond", "square", "triangle-up")
_UNDER_TEXT = [[0, "#fdf6d8"], [0.5, "#a5dbc8"], [1, "#4a9fdc"]]
_VERDICTS = {0: "fail", 0.5: "unsure", 1: "pass"}
_MOST_NAMED_COLUMNS = 12


def colour(choice: int | str) -> str:
    return PALETTE[choice % len(PALETTE)] if isinstance(choice, int) else choice


def _tint(choice: int | str, among: int = 1) -> str:
    """Fainter when many lie on top of each other."""
    return (colour(choice) if colour(choice).startswith("#") else "#888888") + ("26" if among <= 4 else "10")


def with_ticks(chart: Chart) -> Chart:
    layout = dict(chart["layout"])
    shown = [*chart["traces"], *(curve for frame in chart.get("frames", ()) for curve in frame)]
    for letter in "xy":
        values = [value for trace in shown for value in trace.get(letter, ())]
        layout[f"{letter}axis"] = ticks(layout.get(f"{letter}axis", {}), values)
    return chart | {"layout": layout}


def _rounded(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        return column.cast(pl.Float64).fill_nan(None).round_sig_figs(5)
    return column if column.dtype.is_numeric() else column.cast(pl.String)


def _values(column: pl.Series) -> list[Any]:
    return _rounded(column).to_list()


def _axes(panel: Lines | Bars | HeatMap | Animation) -> dict[str, Any]:
    x: dict[str, Any] = {"title": {"text": panel.x_label}} | ({"type": "log"} if panel.log_x else {})
    y: dict[str, Any] = {"title": {"text": panel.y_label}} | ({"type": "log"} if panel.log_y else {})
    if panel.percent and not isinstance(panel, HeatMap):
        y["tickformat"] = PERCENT
    return {"xaxis": x, "yaxis": y}


def _parts(table: pl.DataFrame, by: str | None) -> Iterator[tuple[str, pl.DataFrame]]:
    if by is None:
        yield "", table
    else:
        for (name,), rows in table.partition_by(by, as_dict=True).items():
            yield f"{by}: {'yes' if name else 'no'}" if isinstance(name, bool) else str(name), rows


def lines(panel: Lines, arms: Mapping[str, pl.DataFrame]) -> Chart:
    """One chart of the same panel in one or more runs."""
    curves = [
        (" · ".join(filter(None, (arm, part, label if len(panel.y) > 1 else ""))) or label, column, rows)
        for arm, table in arms.items()
        for part, rows in _parts(table, panel.by)
        for column, label in panel.y.items()
    ]
    bands, traces = [], []
    for index, (name, column, rows) in enumerate(curves):
        if column not in rows.columns or not rows[column].cast(pl.Float64).is_finite().any():
            continue  # but it keeps its colour, so that the others have theirs in every chart
        curve = _curve(panel, rows, column)
        y = _values(curve["y"])
        base: Chart = {"legendgroup": str(index), "name": name}
        if "low" in curve.columns and (curve["low"] != curve["high"]).any():
            edge = {"mode": "lines", "line": {"width": 0}, "showlegend": False, "hoverinfo": "skip", "fill": "toself"}
            bands.append(base | edge | _outline(curve, panel.style) | {"fillcolor": _tint(index, len(curves))})
        line = {"color": colour(index), "width": 2, "dash": _DASHES[index // len(PALETTE) % len(_DASHES)]}
        line["shape"] = "hv" if panel.style == "steps" else "linear"
        marker = {"color": colour(index), "symbol": _SYMBOLS[index % len(_SYMBOLS)], "size": 7}
        mode = "markers" if panel.style == "points" or len(y) == 1 else "lines+markers" if _is_sparse(y) else "lines"
        traces.append(base | {"x": _values(curve["x"]), "y": y, "mode": mode, "line": line, "marker": marker})
    layout = _axes(panel)
    if panel.percent_x:
        layout["xaxis"]["tickformat"] = PERCENT
    if any(table.schema.get(panel.x) == pl.String for table in arms.values()):
        layout["xaxis"]["type"] = "category"
    return {"traces": bands + traces, "layout": layout | {"showlegend": len(curves) > 1}}


def _is_sparse(y: list[Any]) -> bool:
    """Whether a line alone would hide where its points are."""
    padded = [None, *y, None]
    return len(y) <= 8 or any(
        a is None and b is not None and c is None for a, b, c in zip(padded, y, padded[2:], strict=False)
    )


def _outline(curve: pl.DataFrame, style: str) -> dict[str, list[Any]]:
    """A band as closed shapes, one for each stretch without a gap."""
    x: list[Any] = []
    y: list[Any] = []
    for stretch in curve.with_columns(gaps=pl.col("low").is_null().cum_sum()).drop_nulls().partition_by("gaps"):
        along, low, high = (_values(stretch[name]) for name in ("x", "low", "high"))
        if style == "steps":
            along, low, high = ([value for value in values for _ in (0, 1)] for values in (along, low, high))
            along, low, high = along[1:], low[:-1], high[:-1]
        x += [*along, *reversed(along), None]
        y += [*low, *reversed(high), None]
    return {"x": x, "y": y}


def _curve(panel: Lines, rows: pl.DataFrame, column: str) -> pl.DataFrame:
    """Where there is no value the line breaks, rather than cross the gap."""
    x, y, rows = pl.col(panel.x), pl.col(column), rows.fill_nan(None).drop_nulls(panel.x)
    if panel.band:
        return rows.select(x=x, y=y, low=panel.band[0], high=panel.band[1])
    if panel.style in ("points", "path"):
        return rows.select(x=x, y=y)
    if panel.cumulative:
        y = (y * (x - x.shift(fill_value=0))).cum_sum()
        y = y.over("seed") if "seed" in rows.columns else y
    y_of = pl.col("y")
    spread = {"y": y_of.mean(), "low": y_of.quantile(0.1), "high": y_of.quantile(0.9)}
    return rows.select(x=x, y=y).group_by("x").agg(**spread).sort("x")


def bars(panel: Bars, table: pl.DataFrame) -> Chart:
    """Groups stand upright. Single bars lie flat, with room for their names and values."""
    metric, layout = FRACTION if panel.percent else None, _axes(panel)
    parts = list(_parts(table.fill_nan(None).drop_nulls(panel.y), panel.by))
    names, values = "xy" if len(parts) > 1 else "yx"
    traces: list[dict[str, Any]] = []
    for index, (name, rows) in enumerate(parts):
        found = {x: estimate(part[panel.y].to_numpy().astype(float)) for x, part in _parts(rows, panel.x)}
        found = {x: e for x, e in found.items() if isfinite(e.value)}
        reach = [e.high - e.value if isfinite(e.high) else 0 for e in found.values()]
        words = [show(e.value, metric) for e in found.values()]
        spans = [show_interval(e.low, e.high, metric) if isfinite(e.high) else "" for e in found.values()]
        bar: Chart = {"type": "bar", "name": name, names: list(found), values: [e.value for e in found.values()]}
        bar |= {
            "marker": {"color": colour(index), "opacity": 0.7},
            "orientation": "v" if names == "x" else "h",
            "hoverinfo": "text",
        }
        bar["hovertext"] = [" · ".join(filter(None, (name, *each))) for each in zip(found, words, spans, strict=True)]
        bar[f"error_{values}"] = {"array": reach, "thickness": 1, "width": 3, "color": "#333", "visible": any(reach)}
        traces += [bar] if found else []
    layout["xaxis"]["type"] = "category"
    if names == "y" and traces:
        layout = {
            "xaxis": layout["yaxis"],
            "yaxis": layout["xaxis"] | {"autorange": "reversed"},
        }
        layout["height"] = min(100 + 40 * len(words), 280)
        beside = {"xref": "paper", "x": 1, "xanchor": "left", "showarrow": False}
        layout["annotations"] = [beside | {"y": place, "text": word} for place, word in enumerate(words)]
        layout["margin"] = {"r": 14 + 7 * max(map(len, words))}
    return {"traces": traces, "layout": layout | {"showlegend": len(traces) > 1}}


def heat_map(panel: HeatMap, table: pl.DataFrame) -> Chart:
    z = pl.col(panel.z).cast(pl.Float64).fill_nan(None).mean()
    cells = table.group_by(x=panel.x, y=panel.y, maintain_order=True).agg(z=z).drop_nulls(["x", "y"])
    layout, metric = _axes(panel), FRACTION if panel.percent else None
    trace: dict[str, Any] = {name: _values(cells[name]) for name in "xyz"}
    for letter in "xy":
        axis, distinct = layout[f"{letter}axis"], sorted(set(trace[letter]))
        axis |= {"showgrid": False, "zeroline": False}
        if not cells[letter].dtype.is_numeric():
            axis |= {"type": "category"} | ({"autorange": "reversed"} if letter == "y" else {})
        elif len(distinct) == len(names := {show(x): x for x in distinct}) <= _MOST_NAMED_COLUMNS:
            axis |= {"type": "category", "categoryarray": list(names)}  # equal cells, each with its own value
            trace[letter] = list(map(show, trace[letter]))
    if not panel.y_label and cells["y"].n_unique() == 1:  # a strip
        layout["yaxis"]["visible"], layout["height"] = False, 150
    words = ["" if z is None else _VERDICTS.get(z, show(z)) if panel.verdicts else show(z, metric) for z in trace["z"]]
    trace |= {"type": "heatmap", "colorscale": "Viridis", "hoverongaps": False, "hoverinfo": "text"}
    trace["hovertext"] = [" · ".join(map(str, cell)) for cell in zip(trace["x"], trace["y"], words, strict=True)]
    trace["colorbar"] = {
        "title": {"text": panel.z_label, "side": "right"},
        "thickness": 12,
        "outlinewidth": 0,
        "xpad": 4,
    }
    trace["colorbar"] |= {"tickformat": PERCENT} if panel.percent else ticks({}, trace["z"])
    trace["colorbar"].pop("range", None)
    if panel.verdicts:
        trace |= {"zmin": 0, "zmax": 1, "colorscale": [[0, "#e5695e"], [0.5, "#f3c969"], [1, "#bfe8d3"]]}
        trace["colorbar"] |= {"tickvals": list(_VERDICTS), "ticktext": list(_VERDICTS.values())}
    if cells["x"].n_unique() <= _MOST_NAMED_COLUMNS and cells["y"].n_unique() <= 60:
        trace |= {"text": words, "texttemplate": "%{text}", "textfont": {"color": "#1d232b", "size": 11}}
        trace |= {"xgap": 1, "ygap": 1} | ({} if panel.verdicts else {"colorscale": _UNDER_TEXT})
    return {"traces": [trace] if cells["z"].count() else [], "layout": layout}


def animation(panel: Animation, table: pl.DataFrame) -> Chart:
    """Traces as at the first frame, and for each frame the x and y of those that move."""
    shown = pl.DataFrame({"x": _rounded(table[panel.x]), "y": _rounded(table[panel.y])})
    grouped = shown.group_by(time=table[panel.frame], name=table[panel.by]).agg("x", "y")
    curves = {(time, name): {"x": x, "y": y} for time, name, x, y in grouped.rows()}
    times = table[panel.frame].drop_nulls().unique().sort().to_list()

    def points(time: Any, name: str) -> dict[str, list[Any]]:
        return curves.get((time, name), {"x": [], "y": []})

    names = list(panel.strokes)
    moving = [index for index, name in enumerate(names) if (None, name) not in curves]
    traces = [_stroke(name, panel.strokes[name]) | points(None, name) for name in names]
    frames = [[points(time, names[index]) for index in moving] for time in times]
    layout: Chart = _axes(panel) | {"showlegend": True}
    for axis, column, logarithmic in (("xaxis", panel.x, panel.log_x), ("yaxis", panel.y, panel.log_y)):
        values = table[column].log10() if logarithmic else table[column].cast(pl.Float64)
        low, high = values.filter(values.is_finite()).sort().gather([0, -1])
        layout[axis]["range"] = [low - 0.03 * (high - low), high + 0.03 * (high - low)]
    if panel.square:
        layout["yaxis"] |= {"scaleanchor": "x", "constrain": "domain", "visible": bool(panel.y_label)}
        layout["xaxis"] |= {"constrain": "domain", "visible": bool(panel.x_label)}
    return {"traces": traces, "layout": layout, "times": times, "moving": moving, "frames": frames}


def _stroke(name: str, stroke: Stroke) -> dict[str, Any]:
    trace: dict[str, Any] = {"name": name, "showlegend": stroke.legend}
    if stroke.marker:
        marker = {"symbol": stroke.marker, "size": stroke.size, "color": colour(stroke.colour)}
        return trace | {"mode": "markers", "marker": marker}
    trace |= {"mode": "lines", "line": {"color": colour(stroke.colour), "dash": stroke.dash, "width": 1.8}}
    return trace | ({"fill": "tozeroy", "fillcolor": _tint(stroke.colour)} if stroke.fill else {})


def figure(panel: Figure) -> Chart:
    """A trace with no colour of its own gets the palette's, so that its legend can show it."""
    coloured = [
        trace | {part: {"color": colour(index)} | trace.get(part, {}) for part in ("line", "marker")}
        if trace.get("type", "scatter") in ("scatter", "bar")
        else trace
        for index, trace in enumerate(panel.traces)
    ]
    return {"traces": coloured, "layout": panel.layout}
