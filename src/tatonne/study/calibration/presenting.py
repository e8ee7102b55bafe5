"""A fit as a Result: its values and intervals, its errors, what it leaves open, and its pictures."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from math import ceil

import numpy as np
import polars as pl

from tatonne.core.checks import Check
from tatonne.core.numbers import listed, spoken
from tatonne.core.panels import Figure, Lines, Metric, Panel, Table, Text
from tatonne.core.result import Result
from tatonne.study.calibration.fitting import Fit
from tatonne.study.calibration.observations import Observations
from tatonne.study.calibration.uncertainty import open_fields

_PICTURED_DRAWS = 32
_MOST_PICTURED_ROWS = 1000
_MOST_PAIRS = 3
_MOST_SAID = 4  # fields in the answer
_AT_AN_END = 1e-3  # of a range
_ERRORS = {
    "fit_error": Metric(
        meaning="The root mean square error on the fitted rows, over the signal's spread there; a mean of the signals",
        label="error on the fitted rows",
        unit="fraction",
    ),
    "held_out_error": Metric(
        meaning="The same on the rows that the fit did not see", label="error on the held-out rows", unit="fraction"
    ),
    "naive_error": Metric(
        meaning="The same if each signal had stayed at its last fitted observation",
        label="error if nothing changed",
        unit="fraction",
    ),
}
_COUNTS = {
    "undetermined": Metric(meaning="The data do not pin them down", label="fields left open"),
    "evaluations": Metric(meaning="To find the fit and its intervals", label="settings tried"),
    "failed": Metric(meaning="They blew up or could not be run", label="settings that failed"),
}


def present(fit: Fit) -> Result:
    """A fit as a Result, with its answer and its panels."""
    simulator, count = fit.criterion.simulator, fit.criterion.fields
    paths, place = list(simulator.axes), fit.point[:count]
    # Refitted draws can show a ridge that reaches further than its tangent does.
    low = np.minimum(place - fit.reaches[0], np.quantile(fit.draws, 0.025, axis=0)).clip(0, 1)
    high = np.maximum(place + fit.reaches[1], np.quantile(fit.draws, 0.975, axis=0)).clip(0, 1)
    values, lows, highs = (list(simulator.setting(each).values()) for each in (place, low, high))
    ranges = zip(simulator.axes.values(), values, strict=True)
    sizes = [np.inf if axis.log else abs(value) / (axis.high - axis.low) for axis, value in ranges]
    groups = [[paths[index] for index in group] for group in open_fields(low, high, np.array(sizes), fit.spread)]
    counts = {
        "undetermined": sum(map(len, groups)),
        "evaluations": len(simulator.tried),
        "failed": len(simulator.failures),
    }

    remarks = {path: _remark(path, groups, x) for path, x in zip(paths, place, strict=True)}
    numbers = {name: np.array(each, float) for name, each in (("fitted", values), ("low", lows), ("high", highs))}
    fields = pl.DataFrame({"field": paths, **numbers, "remark": list(remarks.values())})
    draws = pl.DataFrame([simulator.setting(draw) for draw in fit.draws])
    course, band = _course(fit)
    errors = _errors(simulator.observed, fit.criterion.fitted, course)
    means = {name: errors[name].mean() for name in _ERRORS if name in errors.columns}
    result = Result(
        {
            "metrics": pl.DataFrame([dict(zip(paths, values, strict=True)) | means | counts]),
            "intervals": fields.select("low", "high", metric="field"),
            "fields": fields,
            "errors": errors,
            "draws": draws,
        },
        answer=" ".join([_best_fit(fields), *_findings(fit, groups, means)]),
        description=_method(fit),
        panels=(
            Table(title="The fields, with 95% intervals", table="fields"),
            Table(title="Errors, over each signal's spread", table="errors"),
            *_course_panels(fit, course, band),
            *_pair_panels(draws, fit.is_exact and not groups),
            *_failure_panels(list(simulator.failures.values())),
        ),
        meanings=_ERRORS | _COUNTS,
    )
    return result.checked([Check(name="the data pin down every field", metric="undetermined", at_most=0)])


def _remark(path: str, groups: Sequence[Sequence[str]], place: float) -> str:
    for group in (group for group in groups if path in group):
        others = [other for other in group if other != path]
        return f"cannot be told from {' and '.join(others)}" if others else "the data say little about it"
    return "at an end of its range" if _is_at_an_end(place) else ""


def _is_at_an_end(place: float) -> bool:
    return min(place, 1 - place) < _AT_AN_END


def _best_fit(fields: pl.DataFrame) -> str:
    values = []
    for path, fitted, low, high in fields.select("field", "fitted", "low", "high").head(_MOST_SAID).rows():
        span = f" (95% interval {spoken(low)} to {spoken(high)})" if spoken(low) != spoken(high) else ""
        values.append(f"{path} = {spoken(fitted)}{span}")
    more = [f"{len(fields) - _MOST_SAID} more in the table"] if len(fields) > _MOST_SAID else []
    return f"The best fit is {listed([*values, *more])}."


def _method(fit: Fit) -> str:
    criterion, observed = fit.criterion, fit.criterion.simulator.observed
    how = "moments" if criterion.is_random else "values"
    search = "gradients through the rollout" if fit.method.uses_gradients else "a search without gradients"
    last = criterion.fitted.steps[-1]
    return f"The {how} of {listed(observed.signals)} were matched up to step {last}, by {search}."


def _findings(fit: Fit, groups: Sequence[Sequence[str]], means: Mapping[str, object]) -> Iterator[str]:
    criterion, observed = fit.criterion, fit.criterion.simulator.observed
    if "held_out_error" in means:
        yield (
            f"On the held-out steps, the error is {means['held_out_error']:.1%} of a signal's spread, against "
            f"{means['naive_error']:.1%} if nothing had changed."
        )
    for group in groups:
        if group[1:]:
            yield f"The data cannot tell {' and '.join(group)} apart: fix one of them, or observe another signal."
        else:
            yield f"The data say little about {group[0]}."
    for path in (path for path, x in zip(criterion.simulator.axes, fit.point, strict=False) if _is_at_an_end(x)):
        yield f"{path} is at an end of its range, so a wider one may fit better."
    if criterion.is_measured:
        yield "The data are noisier than the world, so measurement error was fitted too."
    if fit.spread.is_misfit:
        yield "The errors are not of the kind that chance leaves: the model misses something, so doubt the intervals."
    if observed.passed_over:
        yield f"Columns that were not used: {', '.join(observed.passed_over[:10])}."


def _course(fit: Fit) -> tuple[np.ndarray, np.ndarray]:
    """The fit's mean path, and the middle 80% of runs under its draws, each on a seed of its own."""
    simulator, seeds = fit.criterion.simulator, fit.criterion.seeds
    (paths,) = simulator.paths([fit.point[: fit.criterion.fields]], seeds)
    runs = [paths[0]]
    for index, draw in enumerate(() if fit.is_exact else fit.draws[:_PICTURED_DRAWS]):
        runs.append(simulator.paths([draw], seeds[index % len(seeds) :][:1])[0][0])
    with warnings.catch_warnings(action="ignore"):  # a held-out step may be undefined in every run
        finite = [np.where(np.isfinite(each), each, np.nan) for each in (paths, np.array(runs))]
        return np.nanmean(finite[0], axis=0), np.nanquantile(finite[1], [0.1, 0.9], axis=0)


def _errors(observed: Observations, fitted: Observations, course: np.ndarray) -> pl.DataFrame:
    rows = []
    for signal, (name, scale) in enumerate(zip(observed.signals, fitted.scales, strict=True)):
        values = observed.values[:, signal]
        is_fitted = np.arange(len(values)) < len(fitted.steps)
        early, late = ~np.isnan(values) & is_fitted, ~np.isnan(values) & ~is_fitted
        misses = {"fit_error": (course[:, signal] - values)[early]}
        if late.any():
            misses["held_out_error"] = (course[:, signal] - values)[late]
            misses["naive_error"] = values[early][-1] - values[late]
        with np.errstate(over="ignore"):
            rows.append({"signal": name} | {key: np.sqrt(np.mean(miss**2)) / scale for key, miss in misses.items()})
    return pl.DataFrame(rows)


def _course_panels(fit: Fit, course: np.ndarray, band: np.ndarray) -> Iterator[Panel]:
    observed, last = fit.criterion.simulator.observed, fit.criterion.fitted.steps[-1]
    shown = slice(None, None, ceil(len(observed.steps) / _MOST_PICTURED_ROWS))
    steps = observed.steps[shown]

    def points(x: np.ndarray, y: np.ndarray) -> dict[str, object]:
        return {"x": x.tolist(), "y": [float(f"{value:.6g}") if np.isfinite(value) else None for value in y]}

    for signal, name in enumerate(observed.signals):
        values, (low, high) = observed.values[shown, signal], band[:, shown, signal]
        outline = points(np.append(steps, steps[::-1]), np.append(low, high[::-1]))
        shade = {"mode": "lines", "line": {"width": 0}, "fill": "toself", "fillcolor": "rgba(0, 114, 178, 0.15)"}
        traces = [
            outline | shade | {"showlegend": False, "hoverinfo": "skip"},
            points(steps, course[shown, signal]) | {"name": "fit", "mode": "lines", "line": {"color": "#0072b2"}},
        ]
        for label, colour, rows in (("observed", "#222222", steps <= last), ("held out", "#d55e00", steps > last)):
            dots = {"name": label, "mode": "markers", "marker": {"color": colour, "size": 4}}
            traces += [points(steps[rows], values[rows]) | dots] if rows.any() else []
        layout = {"xaxis": {"title": {"text": "step"}}, "yaxis": {"title": {"text": name}}}
        note = "" if fit.is_exact else "The band holds the middle 80% of runs under draws from the fit."
        yield Figure(title=name, note=note, traces=tuple(traces), layout=layout)


def _pair_panels(draws: pl.DataFrame, is_one_point: bool) -> Iterator[Panel]:
    """The pairs of fields that are most entangled."""
    pairs = [] if is_one_point else list(combinations([c.name for c in draws if c.n_unique() > 1], 2))
    for x, y in sorted(pairs, key=lambda pair: -abs(draws.select(pl.corr(*pair)).item()))[:_MOST_PAIRS]:
        note = "Each point is a draw from the fit."
        yield Lines(
            title=f"{y} against {x}", note=note, table="draws", x=x, y={y: y}, x_label=x, y_label=y, style="points"
        )


def _failure_panels(causes: Sequence[str]) -> Iterator[Panel]:
    if causes:
        yield Text(title="Settings that failed", note=f"The search stepped round {len(causes)}. The first: {causes[0]}")
