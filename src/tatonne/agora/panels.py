"""The tables and report of `agora build`."""

from typing import TYPE_CHECKING

import polars as pl

from tatonne.core.panels import Bars, Metric, Panel, Table, Text
from tatonne.core.result import Result

if TYPE_CHECKING:
    from tatonne.agora.building import Build

_DEPLOYMENTS_SHOWN = 20
_SHAPES_SHOWN = 10
_LONGEST_SHAPE = 600
_MEANINGS = {
    "queries": Metric(meaning="Queries read"),
    "mean_ms": Metric(meaning="Mean time to serve a query", unit="ms"),
    "cost_per_query": Metric(meaning="Machine cost of that time", unit="GRT"),
    "several_roots": Metric(meaning="Queries with two or more root fields", unit="fraction"),
    "unreadable_lines": Metric(meaning="Lines left out because they could not be read"),
    "other_lines": Metric(meaning="Lines of other log messages"),
}
_SHAPES = {"deployment": str, "shape": str, "count": int, "mean_ms": float, "most_ms": float, "time_share": float}


def as_result(build: "Build") -> Result:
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
        "queries",
        "shapes",
        pl.col("mean_ms").alias("mean ms"),
        pl.col("cost_per_query").alias("GRT a query"),
        _percent("several_roots").alias("several root fields"),
    )
    tables = {"metrics": metrics, "deployments": deployments, "shapes": shapes, "overview": overview}
    panels: list[Panel] = [Text(title="Notes", code="\n".join(build.notes))] if build.notes else []
    panels.append(Table(title="Deployments", note="By total serving time.", table="overview", wide=True))
    if len(deployments) > 1:
        short = pl.format("{}. {}", pl.int_range(1, pl.len() + 1), pl.col("deployment").str.head(8))
        tables["times"] = deployments.head(_DEPLOYMENTS_SHOWN).select(short.alias("deployment"), "mean_ms")
        labels = {"x": "deployment", "x_label": "deployment", "y": "mean_ms", "y_label": "mean time (ms)"}
        panels.append(Bars.model_validate({"title": "Time to serve a query", "table": "times", "wide": True} | labels))
    for place, name in enumerate(deployments["deployment"].head(_DEPLOYMENTS_SHOWN), 1):
        tables[f"costly-{place}"] = _costly(shapes.filter(deployment=name))
        note = f"Deployment {place}, {name}, by share of its serving time."
        panels.append(Table(title=f"Costly shapes of {name[:8]}", note=note, table=f"costly-{place}", wide=True))
    return Result(
        tables,
        title="What queries cost to serve",
        description="A deployment's cost per query is the floor under its flat price. indexer-service asks that price "
        "once for each root field while the gateway pays it once, so queries with several may be refused.",
        panels=tuple(panels),
        meanings=_MEANINGS,
        scenario=dict(build.settings),
    )


def _percent(column: str) -> pl.Expr:
    return pl.format("{}%", (100 * pl.col(column)).round(1))


def _costly(shapes: pl.DataFrame) -> pl.DataFrame:
    shape = pl.col("shape").str.strip_prefix("query ")
    return shapes.head(_SHAPES_SHOWN).select(
        _percent("time_share").alias("time"),
        "count",
        pl.col("mean_ms").alias("mean ms"),
        pl.col("most_ms").alias("most ms"),
        pl.when(shape.str.len_chars() > _LONGEST_SHAPE).then(shape.str.head(_LONGEST_SHAPE) + "…").otherwise(shape),
    )
