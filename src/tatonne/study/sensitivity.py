"""Which fields matter: Sobol's shares of a metric's variance, from the sampling scheme of Saltelli et al. (2010)."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from time import perf_counter

import numpy as np
import polars as pl
from scipy.special import stdtrit
from scipy.stats import bootstrap, qmc, sobol_indices

from tatonne.core.checks import Check
from tatonne.core.errors import InputError
from tatonne.core.numbers import listed
from tatonne.core.panels import Figure, Lines, Metric, Panel, Table, name_in_words
from tatonne.core.result import Result
from tatonne.core.statistics import CONFIDENCE
from tatonne.study.evaluating import batch_size, check_axes, prepare, require_metrics
from tatonne.study.ranges import Axes, Range, Setting, as_written, axes_of, setting_at
from tatonne.study.rows import Row, meanings_in
from tatonne.study.sweeping import identity, run_settings
from tatonne.study.tabulating import column_of, table_of
from tatonne.study.workers import runner

_ROUNDS = (256, 512, 1024, 2048, 4096)
"""Samples after each round, unless a number is given. Each sample takes two settings more than there are fields."""
_SETTLED = 0.005
"""The rounds end early once two in a row have moved no index by more than this."""
_FEWEST_SAMPLES, _MOST_SETTINGS = 16, 1_000_000
_RESAMPLES = 500
_BINS = 16
_MOST_CURVES = 6
_NEGLIGIBLE = 0.01  # a total index, below which a field can be fixed anywhere in its range
_ORDERS = {
    "first_order": "The share of the variance that the field explains alone",
    "total": "The share that it has any part in, interactions included",
}
_MEANINGS = {
    "settings": Metric(meaning="The rows of the table `sweep`", label="settings tried"),
    "failed": Metric(meaning="They could not be run, or left the metric undefined", label="settings that failed"),
    "seed_noise": Metric(
        meaning="The share of the variance that more seeds might remove", label="noise from seeds", unit="fraction"
    ),
}


def sensitivity(
    scenario: object,
    metric: str,
    vary: Mapping[str, object] | None = None,
    *,
    agents: Sequence[object] | None = None,
    samples: int | None = None,
    steps: int | None = None,
    seeds: int | None = None,
    seed: int | None = None,
    set: Mapping[str, object] | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    resume_in: str | Path | None = None,
) -> Result:
    """Split the variance of a metric among fields that each range independently, as Sobol indices.

    Args:
        scenario: A bundled scenario's name, a TOML file, a scenario as a dict, or a world built in Python.
        metric: Its mean over the seeds is what is explained. Every setting runs on the same seeds.
        vary: Each path's `(low, high)`, `{"low", "high", "log"}` or list of values. By default, the `[vary]` table.
        agents: Agents or `Group`s, in place of the scenario's own.
        samples: It is rounded up to a power of 2. By default it doubles until the indices settle, up to 4,096.
        steps: The length of each run.
        seeds: How many runs to make of each setting.
        seed: The first run's seed.
        set: Changes to fields, by path, that hold at every setting.
        workers: How many cores to use. By default, all.
        cluster: A Dask scheduler's address, in place of this machine's cores.
        resume_in: A folder that keeps finished batches, so that the same call can take them up again.

    Returns:
        The metrics `first_order.PATH` and `total.PATH` with their intervals, and every setting in the table `sweep`.
    """
    began = perf_counter()
    subject, base = prepare(scenario, agents, {"steps": steps, "seeds": seeds, "seed": seed, **(set or {})}, [metric])
    axes = axes_of(vary or base.document.vary, pairs_are_ranges=True)
    rounds = _rounds(samples, len(axes))
    check_axes(subject, axes)
    require_metrics(subject, base, axes, [metric])

    points = qmc.Sobol(2 * len(axes), rng=0).random(rounds[-1])
    settings, rows, estimates = list[Setting](), list[Row](), list[np.ndarray]()
    with runner(subject, workers, cluster) as run:
        for done, count in zip((0, *rounds), rounds, strict=False):
            more = [setting_at(axes, place) for point in points[done:count] for place in _crossed(point)]
            saved = Path(resume_in, identity(subject, base, more)) if resume_in else None
            settings += more
            rows += run_settings(run, more, batch_size(base), saved)
            values = _values(rows, metric, len(axes))
            estimates.append(_indices(values))
            if len(estimates) > 2 and abs(np.diff(estimates[-3:], axis=0)).max() <= _SETTLED:
                break

    indices = _with_intervals(values, list(axes))
    table = table_of(settings, rows)
    column = column_of(metric, axes)
    failures = table.filter(~pl.col(column).is_finite().fill_null(False)).select("setting", *axes, "error")
    counts = {"settings": len(rows), "failed": len(failures)} | _seed_noise(table, column, base.document.seeds)
    effects, curves = _main_effects(table, axes, column, indices)
    meanings = {name: _index_meaning(order, path) for name, order, path in indices["metric", "index", "field"].rows()}
    explained = meanings_in(rows).get(metric, Metric(meaning=""))
    what = name_in_words(metric, explained)
    return Result(
        {
            "metrics": pl.DataFrame([dict(indices.select("metric", "value").rows()) | counts]),
            "intervals": indices.select("metric", "low", "high"),
            "indices": indices.drop("metric"),
            "sweep": table,
            "failures": failures,
            **effects,
        },
        title=f"Sensitivity of {what}: {base.document.title or 'untitled'}",
        answer=_answer(indices, what) if np.ptp(values) > 0 else f"None of these fields moves {what}.",
        description=f"{len(rows):,} settings were run, on the same seeds.",
        panels=(*_panels(indices, len(failures)), *curves),
        meanings=meanings | _MEANINGS | {column: explained},
        scenario=base.resolved() | {"vary": as_written(axes)},
        seconds={"compile": 0.0, "run": perf_counter() - began},
    ).checked([Check(name="every setting gave the metric", metric="failed", at_most=0)])


def _rounds(samples: int | None, fields: int) -> Sequence[int]:
    if samples is None:
        return _ROUNDS
    most = 2 ** int(np.log2(_MOST_SETTINGS / (fields + 2)))
    if not _FEWEST_SAMPLES <= samples <= most:
        raise InputError(f"samples = {samples:,}: for {fields} fields, give from {_FEWEST_SAMPLES} to {most:,}.")
    return [2 ** (samples - 1).bit_length()]


def _crossed(point: np.ndarray) -> np.ndarray:
    """One sample: its two halves A and B, and then A with each field in turn taken from B."""
    a, b = np.split(point, 2)
    return np.vstack([a, b, np.where(np.eye(len(a), dtype=bool), b, a)])


def _values(rows: Sequence[Row], metric: str, fields: int) -> np.ndarray:
    """The metric, by sample and then as in `_crossed`. SciPy needs 2ⁿ samples, so others stand in for spoilt ones."""
    values = np.array([row.value(metric) for row in rows]).reshape(-1, fields + 2)
    whole = values[np.isfinite(values).all(axis=1)]
    if not len(whole):
        cause = next((row.error for row in rows if row.error), f"{metric} is undefined")
        raise InputError(f"too few settings gave the metric: {cause.rstrip('.')}. Narrow the ranges.")
    return np.resize(whole, values.shape)


def _indices(values: np.ndarray) -> np.ndarray:
    """Every field's first-order index, and then every field's total."""
    # SciPy fails on a lone field, so one that does nothing is added.
    outputs = np.vstack([values.T, values.T[:1]])[:, None]
    with np.errstate(invalid="ignore", divide="ignore"):
        found = sobol_indices(func={"f_A": outputs[0], "f_B": outputs[1], "f_AB": outputs[2:]}, n=len(values))
    return np.append(found.first_order[:-1], found.total_order[:-1])


def _with_intervals(values: np.ndarray, paths: Sequence[str]) -> pl.DataFrame:
    """The bootstrap takes the samples as independent. Sobol's are spread more evenly, so it errs on the wide side."""
    interval = bootstrap(
        [np.arange(len(values))],
        lambda chosen: _indices(values[chosen]),
        n_resamples=_RESAMPLES,
        confidence_level=CONFIDENCE,
        method="percentile",
        vectorized=False,
        rng=0,
    ).confidence_interval
    labels = [{"metric": f"{order}.{path}", "field": path, "index": order} for order in _ORDERS for path in paths]
    shares = {"value": _indices(values), "low": interval.low, "high": interval.high}
    return pl.DataFrame(labels).with_columns(**{name: share.clip(0, 1) for name, share in shares.items()})


def _seed_noise(table: pl.DataFrame, column: str, seeds: int) -> dict[str, float]:
    """The variance of a setting's mean, read from its interval, over the variance between settings."""
    if seeds < 2:
        return {}
    found = table.select(column, f"{column}.low", f"{column}.high").to_numpy()
    mean, low, high = found[np.isfinite(found).all(axis=1)].T
    errors = (high - low) / (2 * stdtrit(seeds - 1, (1 + CONFIDENCE) / 2))
    return {"seed_noise": min(np.mean(errors**2) / mean.var(), 1.0)} if mean.size and mean.var() else {}


def _main_effects(
    table: pl.DataFrame, axes: Axes, column: str, indices: pl.DataFrame
) -> tuple[dict[str, pl.DataFrame], list[Panel]]:
    """The metric against each of the fields that matter most."""
    tables, panels = {}, list[Panel]()
    leading = indices.filter(index="total").sort("value", descending=True)["field"].head(_MOST_CURVES)
    for place, path in enumerate(leading):
        rows, axis = table.select(path, column).filter(pl.col(column).is_finite()), axes[path]
        if isinstance(axis, Range) and rows[path].n_unique() > _BINS:
            rows = rows.with_columns(pl.col(path).median().over((pl.col(path).rank("min") - 1) * _BINS // pl.len()))
        found = pl.col(column)
        spread = {column: found.mean(), f"{column}.low": found.quantile(0.1), f"{column}.high": found.quantile(0.9)}
        tables[f"effect-{place}"] = rows.group_by(path).agg(**spread).sort(path)
        panels.append(
            Lines(
                title=f"{column} against {path}",
                note="The mean over the other fields, and the middle 80% of their settings.",
                table=f"effect-{place}",
                x=path,
                y={column: column},
                band=(f"{column}.low", f"{column}.high"),
                x_label=path,
                y_label=column,
                log_x=isinstance(axis, Range) and axis.log,
            )
        )
    return tables, panels


def _panels(indices: pl.DataFrame, failed: int) -> list[Panel]:
    ranked = indices.sort(pl.col("value").last().over("field"), descending=True, maintain_order=True)
    bars = []
    for order in _ORDERS:
        fields, value, low, high = ranked.filter(index=order).select("field", "value", "low", "high")
        reach = {"array": (high - value).to_list(), "arrayminus": (value - low).to_list(), "thickness": 1, "width": 3}
        bar = {"type": "bar", "orientation": "h", "y": fields.to_list(), "x": value.to_list(), "error_x": reach}
        bars.append(bar | {"name": order.replace("_", " ")})
    layout = {
        "xaxis": {"title": {"text": "share of the variance"}, "tickformat": ".0%"},
        "yaxis": {"title": {"text": "field"}, "type": "category", "autorange": "reversed"},
        "height": 100 + 22 * len(indices),
    }
    note = "A total well above the first-order index means that the field acts through others."
    shares = Figure(title="What matters", note=note, wide=True, traces=tuple(bars), layout=layout)
    note = "Their samples are left out, so the indices describe only the settings that run."
    return [shares, *([Table(title="Settings that failed", note=note, table="failures", wide=True)] if failed else [])]


def _index_meaning(order: str, path: str) -> Metric:
    label = f"share due to {path} alone" if order == "first_order" else f"share that involves {path}"
    return Metric(meaning=_ORDERS[order], label=label, unit="fraction")


def _answer(indices: pl.DataFrame, what: str) -> str:
    totals = indices.filter(index="total").sort("value", descending=True)
    (top, share), *others = totals.select("field", "value").rows()
    sentences = [f"{top} matters most: it has a part in {share:.0%} of the variance of {what}."]
    idle = totals.filter(pl.col("high") < _NEGLIGIBLE)["field"].to_list()
    if others and others[0][0] not in idle:
        runner_up, its_share = others[0]
        sentences.append(f"Next is {runner_up}, with {its_share:.0%}.")
    if idle:
        sentences.append(f"Over these ranges, {listed(idle)} hardly {'matter' if idle[1:] else 'matters'}.")
    return " ".join(sentences)
