"""Panels as plotly figures: plain dicts, drawn by the page's script."""

from collections.abc import Iterator, Mapping
from html import escape
from typing import Any

import polars as pl

from tatonne.core.panels import Animation, Bars, Figure, HeatMap, Lines, Stroke
from tatonne.core.statistics import estimate

Chart = dict[str, Any]
PALETTE = [
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"),
    *("#7a4fbf", "#8c6d31", "#1b7f8c", "#b2182b", "#6b8e23", "#555555"),
]


def colour(choice: int | str) -> str:
    return PALETTE[choice % len(PALETTE)] if isinstance(choice, int) else choice


def _tint(choice: int | str) -> str:
    return f"{colour(choice)}26" if colour(choice).startswith("#") else "#88888826"


def as_text(value: Any) -> Any:
    """Plotly reads tags in every string, so escape them all."""
    if isinstance(value, str):
        return escape(value, quote=False).replace("\n", "<br>")
    if isinstance(value, Mapping):
        return {key: as_text(item) for key, item in value.items()}
    return list(map(as_text, value)) if isinstance(value, list | tuple) else value


def _values(column: pl.Series) -> list[Any]:
    if column.dtype.is_float():
        return column.cast(pl.Float64).fill_nan(None).round_sig_figs(5).to_list()
    return column.to_list() if column.dtype.is_numeric() else column.cast(pl.String).to_list()


def _axes(panel: Lines | Bars | HeatMap | Animation) -> dict[str, Any]:
    x: dict[str, Any] = {"title": {"text": panel.x_label}} | ({"type": "log"} if panel.log_x else {})
    y: dict[str, Any] = {"title": {"text": panel.y_label}} | ({"type": "log"} if panel.log_y else {})
    if panel.percent and not isinstance(panel, HeatMap):
        y["tickformat"] = ".3~%"
    return {"xaxis": x, "yaxis": y}


def _parts(table: pl.DataFrame, by: str | None) -> Iterator[tuple[str, pl.DataFrame]]:
    if by is None:
        yield "", table
    else:
        yield from ((str(name), rows) for (name,), rows in table.partition_by(by, as_dict=True).items())


def lines(panel: Lines, arms: Mapping[str, pl.DataFrame]) -> Chart:
    """One chart of the same panel in one or more runs."""
    traces: list[dict[str, Any]] = []
    curves = [
        (" · ".join(filter(None, (arm, part, label if len(panel.y) > 1 else ""))) or label, column, rows)
        for arm, table in arms.items()
        for part, rows in _parts(table, panel.by)
        for column, label in panel.y.items()
        if column in rows.columns
    ]
    for index, (name, column, rows) in enumerate(curves):
        curve = _curve(panel, rows.drop_nulls(column), column)
        shape = "hv" if panel.style == "steps" else "linear"
        base: Chart = {"x": _values(curve["x"]), "legendgroup": name, "name": name}
        if "low" in curve.columns and (curve["low"] != curve["high"]).any():
            edge = base | {"mode": "lines", "line": {"width": 0, "shape": shape}}
            edge |= {"showlegend": False, "hoverinfo": "skip"}
            traces.append(edge | {"y": _values(curve["low"])})
            traces.append(edge | {"y": _values(curve["high"]), "fill": "tonexty", "fillcolor": _tint(index)})
        look = {"line": {"color": colour(index), "width": 2, "shape": shape}, "marker": {"color": colour(index)}}
        mode = "markers" if panel.style == "points" or len(curve) == 1 else "lines"
        traces.append(base | look | {"y": _values(curve["y"]), "mode": mode})
    layout = _axes(panel)
    if not any(value for trace in traces for value in trace["y"]):
        layout["yaxis"]["rangemode"] = "nonnegative"  # or a line at zero gets an axis from −1
    return {"traces": traces, "layout": layout | {"showlegend": len(curves) > 1}}


def _curve(panel: Lines, rows: pl.DataFrame, column: str) -> pl.DataFrame:
    x, y = pl.col(panel.x), pl.col(column)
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
    traces = []
    for index, (name, rows) in enumerate(_parts(table.drop_nulls(panel.y), panel.by)):
        found = {x: estimate(part[panel.y].to_numpy().astype(float)) for x, part in _parts(rows, panel.x)}
        whiskers = {"array": [e.high - e.value for e in found.values()], "thickness": 1, "color": "#333"}
        bar = {"type": "bar", "name": name, "x": list(found), "y": [e.value for e in found.values()]}
        traces.append(bar | {"marker": {"color": colour(index)}, "error_y": whiskers})
    layout = _axes(panel)
    layout["xaxis"]["type"] = "category"
    return {"traces": traces, "layout": layout | {"showlegend": len(traces) > 1}}


def heat_map(panel: HeatMap, table: pl.DataFrame) -> Chart:
    cells = table.group_by(x=panel.x, y=panel.y, maintain_order=True).agg(z=pl.col(panel.z).mean())
    columns, rows = cells["x"].n_unique(), cells["y"].n_unique()
    style = ".1%" if panel.percent else ".3~g"
    trace: dict[str, Any] = {name: _values(cells[name]) for name in "xyz"}
    trace |= {"type": "heatmap", "colorscale": "Viridis", "hoverongaps": False, "zhoverformat": style}
    trace["colorbar"] = {"title": {"text": panel.z_label, "side": "right"}, "thickness": 12, "tickformat": style}
    layout = _axes(panel)
    for axis in "xy":
        if not cells[axis].dtype.is_numeric():
            layout[f"{axis}axis"] |= {"type": "category"} | ({"autorange": "reversed"} if axis == "y" else {})
    if columns <= 12 and rows <= 60:
        trace |= {"texttemplate": f"%{{z:{style}}}", "xgap": 1, "ygap": 1}
        layout["height"] = max(300, 110 + 22 * rows)
    return {"traces": [trace], "layout": layout}


def animation(panel: Animation, table: pl.DataFrame) -> Chart:
    """Traces as at the first frame, and for each frame the x and y of those that move."""
    curves = table.partition_by(panel.frame, panel.by, as_dict=True)
    times = table[panel.frame].drop_nulls().unique().sort().to_list()

    def points(time: Any, name: str) -> dict[str, list[Any]]:
        rows = curves.get((time, name), table.clear())
        return {"x": _values(rows[panel.x]), "y": _values(rows[panel.y])}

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
        layout["yaxis"] |= {"scaleanchor": "x", "constrain": "domain"}
        layout["xaxis"] |= {"constrain": "domain"}
    return {"traces": traces, "layout": layout, "times": times, "moving": moving, "frames": frames}


def _stroke(name: str, stroke: Stroke) -> dict[str, Any]:
    trace: dict[str, Any] = {"name": name, "showlegend": stroke.legend}
    if stroke.marker:
        marker = {"symbol": stroke.marker, "size": stroke.size, "color": colour(stroke.colour)}
        return trace | {"mode": "markers", "marker": marker}
    trace |= {"mode": "lines", "line": {"color": colour(stroke.colour), "dash": stroke.dash, "width": 1.8}}
    return trace | ({"fill": "tozeroy", "fillcolor": _tint(stroke.colour)} if stroke.fill else {})


def figure(panel: Figure) -> Chart:
    return {"traces": panel.traces, "layout": panel.layout}
