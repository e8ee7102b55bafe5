"""Running each seed under its own draw of some settings, such as those that a calibration leaves uncertain."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from tatonne.core.errors import InputError, brief
from tatonne.core.kinds import locate
from tatonne.core.plan import Plan
from tatonne.core.result import Result
from tatonne.core.spec import by_path
from tatonne.tables.columns import Column
from tatonne.tables.reading import located_in, preview, read_table

MOST_SEEDS = 100_000
_IN_A_RUN_FOLDER = "draws.parquet"


def draws_of(source: Any) -> dict[str, list[object]]:
    """Each path's values, from a table of them, the folder of a calibration, or lists by path."""
    if isinstance(source, str | Path):
        source = locate(Path(source))
        if source.is_dir() and not (source / _IN_A_RUN_FOLDER).exists():
            raise InputError(f"{source} has no {_IN_A_RUN_FOLDER}. Give a folder that `tatonne calibrate` wrote")
        source = locate(source / _IN_A_RUN_FOLDER) if source.is_dir() else source
    if not isinstance(source, Mapping):
        with located_in(source):
            paths = preview(source, [Column("world")]).columns
        source = read_table(source, [Column(path, header=path) for path in paths]).drop("row").to_dict(as_series=False)
    draws = {path: _as_list(path, values) for path, values in by_path(source)}
    if len(set(map(len, draws.values()))) > 1:
        raise InputError(f"every path needs as many values, not {brief({p: len(v) for p, v in draws.items()})}")
    return draws


def _as_list(path: str, values: object) -> list[object]:
    if not (isinstance(values, list | tuple) and values):
        raise InputError(f"{path} = {brief(values)}: give a list of its values")
    return list(values)


def draw_for(draws: Mapping[str, Sequence[object]], seed: int) -> dict[str, object]:
    """One seed's values, by path. They depend on the seed alone, so that any seed can be replayed."""
    return {path: values[seed % len(values)] for path, values in draws.items()}


def one_seed_each(plan: Plan) -> list[Plan]:
    """The plans that are run in place of one with draws."""
    unrecorded = plan.record.replace(points=0)
    return [
        replace(
            drawn, seed=plan.seed + offset, seeds=1, record=plan.record if offset < plan.record.seeds else unrecorded
        )
        for offset, drawn in enumerate(plan.drawn)
    ]


def joined(plan: Plan, results: Sequence[Result]) -> Result:
    """One result from those of `one_seed_each`. A table with no seeds in it is the first seed's."""
    parts: dict[str, list[pl.DataFrame]] = {}
    for seed, result in enumerate(results, plan.seed):
        metrics = result.tables["metrics"].select(pl.lit(seed, pl.Int64).alias("seed"), pl.exclude("seed"))
        for name, table in {**result.tables, "metrics": metrics}.items():
            if name != "intervals" and ("seed" in table.columns or seed == plan.seed):
                parts.setdefault(name, []).append(table)
    tables = {name: pl.concat(found, how="diagonal_relaxed") for name, found in parts.items()}
    seconds = {phase: sum(result.seconds.get(phase, 0) for result in results) for phase in results[0].seconds}
    # The world's own answer has the figures of one seed alone.
    return replace(results[0], tables=tables, seconds=seconds, answer="")
