"""Fan charts: the median of many paths, inside their 50% and 90% bands."""

import numpy as np
import polars as pl

from tatonne.core.panels import Figure

# The charts are grey, since a study's colours stand for its controllers.
_PERCENTILES = (5, 25, 50, 75, 95)


def fan_table(steps: np.ndarray, paths: np.ndarray) -> pl.DataFrame:
    """Percentiles at each step, from a row for each path."""
    bands = np.percentile(paths, _PERCENTILES, axis=0)
    return pl.DataFrame({"step": steps} | {f"p{p}": band for p, band in zip(_PERCENTILES, bands, strict=True)})


def fan_panel(title: str, fan: pl.DataFrame, label: str, step: str, log_y: bool = False) -> Figure:
    """The chart of a `fan_table`. A `target` column, if it has one, is drawn dashed."""

    def trace(column: str, name: str, **look: object) -> dict[str, object]:
        points = {"x": fan["step"].to_list(), "y": fan[column].round_sig_figs(5).to_list()}
        return {**points, "name": name, "mode": "lines", "line": {"width": 0}, "showlegend": bool(name), **look}

    traces = []
    if (fan["p5"] != fan["p95"]).any():
        for low, high, name, tint in (
            ("p5", "p95", "90% of paths", "#46607c26"),
            ("p25", "p75", "50% of paths", "#46607c44"),
        ):
            traces += [trace(low, ""), trace(high, name, fill="tonexty", fillcolor=tint)]
    traces.append(trace("p50", "median" if traces else label.partition(" (")[0], line={"color": "#46607c", "width": 2}))
    if "target" in fan.columns:
        traces.append(trace("target", "target", line={"color": "#222222", "dash": "dash", "width": 1.5}))
    axes = {"xaxis": {"title": {"text": step}}, "yaxis": {"title": {"text": label}, "type": "log" if log_y else "-"}}
    return Figure(title=title, traces=tuple(traces), layout=axes | {"showlegend": len(traces) > 1})
