"""Finding types: the parts of a country's travellers that test positive more often than the rest."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.sparse import csc_array

from tatonne.screening.beliefs import GREY
from tatonne.screening.inputs import TRAITS
from tatonne.screening.lasso import select

PROFILE = ("country", "list", *TRAITS)
_LEAST_TESTS = 200
_EVERYWHERE = ("age", "gender")


class Split(NamedTuple):
    """Travellers with this value of a trait, in one country or, if that is empty, in all."""

    country: str
    trait: str
    value: str

    @property
    def holds(self) -> pl.Expr:
        has_trait = pl.col(self.trait) == self.value
        return has_trait & (pl.col("country") == self.country) if self.country else has_trait


def discover(results: pl.DataFrame) -> list[Split]:
    """Find the parts of countries that test positive more often, by a LASSO on top of each country's own rate.

    Every value of a trait with 200 tests and a positive is a candidate.
    """
    cells = results.group_by(PROFILE).agg(pl.col("tests", "positives").sum()).sort(PROFILE).with_row_index("cell")
    columns = cells.group_by("country", "list", maintain_order=True).agg("cell")["cell"].to_list()
    free, candidates = len(columns), []
    for trait in TRAITS:
        for scope in [pl.col("country"), *([pl.lit("").alias("country")] if trait in _EVERYWHERE else [])]:
            groups = cells.with_columns(scope).filter(pl.col(trait) != "")
            groups = groups.group_by("country", trait, maintain_order=True).agg("cell", pl.sum("tests", "positives"))
            groups = groups.filter(pl.col("tests") >= _LEAST_TESTS, pl.col("positives") > 0)
            for country, value, members in groups.select("country", trait, "cell").iter_rows():
                candidates.append(Split(country, trait, value))
                columns.append(members)
    if not candidates:
        return []
    members, starts = np.concatenate(columns), np.cumsum([0, *map(len, columns)])
    dummies = csc_array((np.ones(len(members)), members, starts), shape=(len(cells), len(columns)))
    chosen = select(dummies, free, cells["positives"].to_numpy(), cells["tests"].to_numpy())
    return [split for split, is_chosen in zip(candidates, chosen, strict=True) if is_chosen]


def with_types(profiles: pl.DataFrame, splits: Sequence[Split]) -> pl.DataFrame:
    """Name each profile's type, as in `FR, grey, region IDF`."""

    def kept(trait: str) -> pl.Expr:
        own = [split for split in splits if split.trait == trait]
        anywhere = pl.col(trait).is_in([split.value for split in own if not split.country])
        here = pl.concat_str("country", trait, separator="\n").is_in([f"{s.country}\n{s.value}" for s in own])
        return pl.when(anywhere | here).then(pl.col(trait)).alias(trait)

    parts = (pl.when(pl.col("list") == GREY).then(pl.lit("grey")), *(f"{trait} " + kept(trait) for trait in TRAITS))
    name = pl.concat_str("country", *parts, separator=", ", ignore_nulls=True)
    return profiles.with_columns(type=name)
