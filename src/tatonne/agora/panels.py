"""The tables and report of `agora build`."""

from functools import partial
from typing import TYPE_CHECKING

import polars as pl

from tatonne.core.numbers import spoken
from tatonne.core.panels import Bars, Metric, Panel, Table, Text
from tatonne.core.result import Result

if TYPE_CHECKING:
    from tatonne.agora.building import Build

_DEPLOYMENTS_SHOWN = 20
_SHAPES_SHOWN = 10
_LONGEST_SHAPE = 600
_SHORT_NAME = 8
"""Characters of a deployment's id that a title or a sentence shows."""
_MEANINGS = {
    "queries": Metric(label="queries read", meaning="The queries that were read from the logs."),
    "mean_ms": Metric(label="time to serve a query", meaning="The mean time that a query took.", unit="ms"),
    "cost_per_query": Metric(label="cost of a query", meaning="What that time costs on the machine.", unit="GRT"),
    "several_roots": Metric(
        label="share with several root fields",
        meaning="The share of queries that have two or more top-level fields.",
        unit="fraction",
    ),
    "unreadable_lines": Metric(label="unreadable lines", meaning="Lines left out because they could not be read."),
    "other_lines": Metric(label="other messages", meaning="Lines of the logs that are not about a query."),
}
_SHAPES = {"deployment": str, "shape": str, "count": int, "mean_ms": float, "most_ms": float, "time_share": float}


def as_result(build: "Build") -> Result:
    """A build's tables, with the answer and the panels of its report."""
    deployments = pl.DataFrame(
        {"deployment": name, "queries": it.queries, "shapes": len(it.shapes), "mean_ms": it.mean_ms, **dict(it.serving)}
        for name, it in build.deployments.items()
    )
    rows = [
        (name, cost.shape.pattern(), cost.count, cost.mean_ms, cost.most_ms, cost.total_ms)
        for name, deployment in build.deployments.items()
        for cost in deployment.shapes
    ]
    share = (pl.col("time_share") / pl.col("time_share").sum().over("deployment")).fill_nan(0)
    shapes = pl.DataFrame(rows, schema=_SHAPES, orient="row").with_columns(share)
    weight = pl.col("queries")
    metrics = deployments.select(
        weight.sum(),
        (pl.col("mean_ms", "cost_per_query", "several_roots") * weight).sum() / weight.sum(),
        unreadable_lines=build.log.unreadable.total(),
        other_lines=build.log.other_lines,
    )
    overview = deployments.select(
        "deployment",
        pl.col("cost_per_query").alias("GRT a query"),
        pl.col("mean_ms").alias("mean ms"),
        "queries",
        "shapes",
        _percent("several_roots").alias("several root fields"),
    )
    tables = {"metrics": metrics, "deployments": deployments, "shapes": shapes, "overview": overview}
    panels: list[Panel] = [Text(title="Notes", code="\n".join(build.notes))] if build.notes else []
    panels.append(
        Table(title="Deployments", note="Those that take the most time in all come first.", table="overview", wide=True)
    )
    if len(deployments) > 1:
        short = pl.format("{}. {}", pl.int_range(1, pl.len() + 1), pl.col("deployment").str.head(_SHORT_NAME))
        tables["times"] = deployments.head(_DEPLOYMENTS_SHOWN).select(short.alias("deployment"), "mean_ms")
        bars = partial(Bars, table="times", x="deployment", x_label="deployment", wide=True)
        panels.append(bars(title="Time to serve a query", y="mean_ms", y_label="mean time (ms)"))
    for place, name in enumerate(deployments["deployment"].head(_DEPLOYMENTS_SHOWN), 1):
        tables[f"costly-{place}"] = _costly(shapes.filter(deployment=name))
        note = f"Deployment {place}, {name}. A shape is a query without its values. These take the most time in all."
        panels.append(
            Table(title=f"Costly shapes of {name[:_SHORT_NAME]}", note=note, table=f"costly-{place}", wide=True)
        )
    result = Result(
        tables,
        title="What queries cost to serve",
        description="A deployment's flat price should cover its cost a query. indexer-service asks that price "
        "once for each top-level (root) field, while the gateway pays it once, so queries with several may be refused.",
        panels=tuple(panels),
        meanings=_MEANINGS,
        scenario=dict(build.settings),
    )
    return result.answered(_answer(build, result))


def _answer(build: "Build", result: Result) -> str:
    if build.settings.machine_cost:
        cost = f" and costs {result.quote('cost_per_query')}."
    else:
        cost = ". Give the machine's cost an hour to see what that is in GRT."
    queries = int(result.metrics["queries"].value)
    sentences = [f"Of the {queries:,} queries logged, the average one takes {result.quote('mean_ms')} to serve{cost}"]
    if len(build.deployments) > 1:
        times = {name: deployment.mean_ms for name, deployment in build.deployments.items()}
        slowest, fastest = max(times, key=times.__getitem__), min(times, key=times.__getitem__)
        most, least = (spoken(times[name], _MEANINGS["mean_ms"]) for name in (slowest, fastest))
        if most != least:
            name = slowest[:_SHORT_NAME]
            sentences.append(f"The {len(times):,} deployments range from {least} to {most}, and {name} is slowest.")
    if result.metrics["several_roots"].value:
        share = result.quote("several_roots")
        sentences.append(f"Under a flat price, the {share} of queries that have several root fields may be refused.")
    return " ".join(sentences)


def _percent(column: str) -> pl.Expr:
    return pl.format("{}%", (100 * pl.col(column)).round(1))


def _costly(shapes: pl.DataFrame) -> pl.DataFrame:
    shape = pl.col("shape").str.strip_prefix("query ")
    return shapes.head(_SHAPES_SHOWN).select(
        _percent("time_share").alias("share of time"),
        "count",
        pl.col("mean_ms").alias("mean ms"),
        pl.col("most_ms").alias("most ms"),
        pl.when(shape.str.len_chars() > _LONGEST_SHAPE).then(shape.str.head(_LONGEST_SHAPE) + "…").otherwise(shape),
    )
