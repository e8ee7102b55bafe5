"""Line charts: a curve for each run, part and column, with the band that its seeds make."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import polars as pl

from tatonne.core.panels import Lines
from tatonne.report.axes import PERCENT
from tatonne.report.colours import NEUTRAL, PALETTE, Colours, colour, tint
from tatonne.report.plotting import Chart, Settings, axes_of, parts_of, values_of

_DASHES = ("solid", "dash", "dot")
_SYMBOLS = ("circle", "diamond", "square", "triangle-up")
_BAND = (0.1, 0.9)  # quantiles across seeds
_WIDTH = 2  # pixels
_WIDER_BENEATH = 2  # pixels, for each line that lies on top
_FEW_POINTS = 8
_TOUCHING = 0.01
"""Of a chart's height. Two lines that are nearer than this cover each other."""
_HIDDEN = 0.3
"""Of a line's points. Once so many are covered, it is drawn to show from beneath."""
_MOST_UNCOVERED = 24
"""Curves. More are a crowd, in which nobody looks for one."""


class _Curve(NamedTuple):
    name: str
    place: int | None
    """In the palette; or none, for a curve that stands for nobody."""
    points: pl.DataFrame
    """`x` and `y`, and perhaps the band's `low` and `high`."""


def lines(panel: Lines, runs: Mapping[str, pl.DataFrame], colours: Colours) -> Chart:
    """One chart of the same panel in one or more runs, whose tables are given by their labels."""
    wanted = [
        (" · ".join(filter(None, (run, part, label if len(panel.y) > 1 else ""))), column, rows)
        for run, table in runs.items()
        for part, rows in parts_of(table, panel.by)
        for column, label in panel.y.items()
    ]
    curves = []
    for name, column, rows in wanted:
        place = colours.of(name) if name else None
        if column in rows.columns and rows[column].cast(pl.Float64).is_finite().any():
            curves.append(_Curve(name or panel.y[column], place, _points(panel, rows, column)))
    covers = _covers(curves, panel.log_y) if panel.style != "points" else []
    bands = [_band(curve, panel.style, len(wanted)) for curve in curves if _has_band(curve.points)]
    traces = [
        _line(curve, panel.style, sum(top == i for _, top in covers), sum(beneath == i for beneath, _ in covers))
        for i, curve in enumerate(curves)
    ]
    layout = axes_of(panel)
    if panel.percent_x:
        layout["xaxis"]["tickformat"] = PERCENT
    if any(table.schema.get(panel.x) == pl.String for table in runs.values()):
        layout["xaxis"]["type"] = "category"
    return {"traces": bands + traces, "layout": layout | {"showlegend": len(wanted) > 1}}


def _points(panel: Lines, rows: pl.DataFrame, column: str) -> pl.DataFrame:
    """Where there is no value the line breaks, rather than cross the gap."""
    x, y, rows = pl.col(panel.x), pl.col(column), rows.fill_nan(None).drop_nulls(panel.x)
    if panel.band:
        return rows.select(x=x, y=y, low=panel.band[0], high=panel.band[1])
    if panel.style in ("points", "path"):
        return rows.select(x=x, y=y)
    if panel.cumulative:
        y = (y * (x - x.shift(fill_value=0))).cum_sum()
        y = y.over("seed") if "seed" in rows.columns else y
    low, high = (pl.col("y").quantile(share) for share in _BAND)
    return rows.select(x=x, y=y).group_by("x").agg(y=pl.col("y").mean(), low=low, high=high).sort("x")


def _covers(curves: Sequence[_Curve], log_y: bool) -> list[tuple[int, int]]:
    """The pairs of curves of which the later would hide the earlier."""
    if not 1 < len(curves) <= _MOST_UNCOVERED:
        return []
    y = pl.col("y").cast(pl.Float64)
    height = y.log() if log_y else y
    points = pl.concat(
        [curve.points.select(pl.col("x").cast(pl.String), y=height, curve=i) for i, curve in enumerate(curves)]
    )
    points = points.filter(y.is_finite()).unique(["curve", "x"]).with_columns(length=pl.len().over("curve"))
    near = _TOUCHING * (points.select(y.max() - y.min()).item() or 0)
    touching = points.join(points, on="x", suffix="_top").filter(
        pl.col("curve") < pl.col("curve_top"), (y - pl.col("y_top")).abs() <= near
    )
    shares = touching.group_by("curve", "curve_top").agg(share=pl.len() / pl.col("length").first())
    return shares.filter(pl.col("share") >= _HIDDEN).select("curve", "curve_top").rows()


def _named(curve: _Curve) -> Settings:
    """A legend hides all traces of one group together, in linked charts too."""
    return {"name": curve.name, "legendgroup": str(curve.place)}


def _line(curve: _Curve, style: str, covered: int, covering: int) -> Settings:
    """A line that lies on `covered` others is broken, and one under `covering` others is wider, so that all show."""
    place, y = curve.place or 0, values_of(curve.points["y"])
    own = NEUTRAL if curve.place is None else colour(place)
    line = {
        "color": own,
        "width": _WIDTH + _WIDER_BENEATH * min(covering, len(_DASHES) - 1),
        "dash": _DASHES[min(covered, len(_DASHES) - 1) or place // len(PALETTE) % len(_DASHES)],
        "shape": "hv" if style == "steps" else "linear",
    }
    joined = "lines+markers" if _is_sparse(y) else "lines"
    mode = "markers" if style == "points" or len(y) == 1 else joined
    marker = {"color": own, "symbol": _SYMBOLS[place % len(_SYMBOLS)], "size": 7}
    return _named(curve) | {"x": values_of(curve.points["x"]), "y": y, "mode": mode, "line": line, "marker": marker}


def _is_sparse(y: Sequence[object]) -> bool:
    """Whether a line alone would hide where its points are."""
    present = [False, *(value is not None for value in y), False]
    has_lone_point = any(present[i : i + 3] == [False, True, False] for i in range(len(y)))
    return len(y) <= _FEW_POINTS or has_lone_point


def _has_band(points: pl.DataFrame) -> bool:
    return "low" in points.columns and bool((points["low"] != points["high"]).any())


def _band(curve: _Curve, style: str, among: int) -> Settings:
    """Closed shapes, one for each stretch without a gap."""
    x: list[object] = []
    y: list[object] = []
    stretches = curve.points.with_columns(gaps=pl.col("low").is_null().cum_sum()).drop_nulls().partition_by("gaps")
    for stretch in stretches:
        along, low, high = (values_of(stretch[name]) for name in ("x", "low", "high"))
        if style == "steps":
            along, low, high = _doubled(along)[1:], _doubled(low)[:-1], _doubled(high)[:-1]
        x += [*along, *reversed(along), None]
        y += [*low, *reversed(high), None]
    shade = tint(NEUTRAL if curve.place is None else curve.place, among)
    edge = {"mode": "lines", "line": {"width": 0}, "showlegend": False, "hoverinfo": "skip"}
    return _named(curve) | edge | {"x": x, "y": y, "fill": "toself", "fillcolor": shade}


def _doubled(values: Sequence[object]) -> list[object]:
    return [value for value in values for _ in range(2)]
