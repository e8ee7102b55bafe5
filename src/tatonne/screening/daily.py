"""Today's decision: who to test, and which types to watch."""

import secrets
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Annotated

import numpy as np
import polars as pl
from pydantic import Field

from tatonne.core.errors import InputError
from tatonne.core.result import Result
from tatonne.core.spec import Spec, as_data, explained
from tatonne.screening.agreement import notes_on, refuse_early_strays, refuse_late_strays
from tatonne.screening.beliefs import BLACK, LISTS, Watch
from tatonne.screening.day import NO_RESULTS, Day, day_after
from tatonne.screening.filling import in_proportion
from tatonne.screening.forecast import MEMORY_DAYS, Forecast
from tatonne.screening.inputs import Reader
from tatonne.screening.policies import Policy, PublicFigure
from tatonne.screening.summary import WINDOW_DAYS, summarise
from tatonne.tables import located_in, refuse_rows
from tatonne.tables.cells import DateOrder, DecimalMark
from tatonne.tables.reading import Source
from tatonne.tables.writing import as_csv

_SEED_BITS = 128


@dataclass(frozen=True)
class Allocation:
    """A day's decision. Only `chosen` names individuals, and `result` leaves out small types too."""

    chosen: pl.DataFrame
    """The id, site and type of each traveller to test, in the manifest's order."""
    types: pl.DataFrame
    """Each type's counts, estimated prevalence, 90% interval and advice, from the highest prevalence."""
    result: Result
    """The day's totals and its report."""
    notes: tuple[str, ...] = ()
    """What in the tables had no effect."""
    drawn_seed: int | None = field(default=None, repr=False)
    """The seed that repeats this draw, if none was given. One that was given may be used again, so is kept nowhere."""

    def files(self) -> dict[str, str]:
        """What to save in the run folder beside the report, by file name."""
        seed = {} if self.drawn_seed is None else {"seed.txt": f"{self.drawn_seed}\n"}
        return {"tests.csv": as_csv(self.chosen), "types.csv": as_csv(self.types), **seed}


class Allocator(Spec):
    """The settings of a day's decision."""

    policy: Policy = Forecast()
    """How to estimate prevalence and spend the tests."""
    watch: Watch = Watch()
    """When to advise watching a type."""
    pending_days: Annotated[int, Field(ge=0, le=60)] = 2
    """Tests from this many days back count only as taken: the results that come first are a biased sample."""
    find_types: bool = True
    """Whether to split countries by region, age and gender where their results differ."""
    black_list_first: bool = True
    """Whether black-listed arrivals are tested before any other."""
    seed: Annotated[int | None, Field(ge=0, repr=False)] = None
    """With the date, it settles the draw. By default each decision takes a new one that nobody can predict."""

    def decide(self, day: Day) -> Allocation:
        """Choose who to test.

        Args:
            day: The tables, from `read_day`.

        Returns:
            The travellers chosen, and the advice on each type.
        """
        if isinstance(self.policy, PublicFigure) and self.policy.figure not in getattr(day.public, "columns", ()):
            raise InputError(f"this policy needs public figures with a column headed {self.policy.figure}. Give them.")
        notes = notes_on(day)
        evidence, names, arriving, splits = day.evidence(self.pending_days, self.find_types)
        if isinstance(self.policy, PublicFigure) and np.isnan(self.policy.latest(evidence)).all():
            raise InputError(
                f"the public figures give no {self.policy.figure} for these countries in the {MEMORY_DAYS} days up to "
                f"{day.today}, so this policy would test at random. Give newer figures, or set today."
            )
        seed = secrets.randbits(_SEED_BITS) if self.seed is None else self.seed
        rng = np.random.default_rng([seed, day.today.toordinal()])
        arrivals, budget = evidence.arrivals, day.budgets["budget"].to_numpy()
        belief = self.policy.believe(evidence)
        is_first = (evidence.lists == BLACK) & self.black_list_first
        tests = in_proportion(np.ones(len(names)), arrivals * is_first[:, None], budget, rng)
        rest = replace(evidence, arrivals=arrivals - tests, pending=evidence.pending + tests.sum(1))
        tests += self.policy.assign(rest, belief, budget - tests.sum(0), rng)

        places = day.manifest["place"].to_numpy()
        rows = _draw(arriving * len(budget) + places, tests.ravel(), rng)
        sites = day.budgets["site"].gather(places[rows])
        kinds = pl.Series("type", names).gather(arriving[rows])
        positives, tested = evidence.window(WINDOW_DAYS)
        types = pl.DataFrame(
            {
                "type": names,
                "list": np.array(LISTS)[evidence.lists],
                "arrivals": arrivals.sum(1),
                "to_test": tests.sum(1),
                "tests": tested,
                "positives": positives,
                "pending": evidence.pending,
                "prevalence": belief.mean,
                **belief.interval(),
                "advice": self.watch.advice(belief),
            }
        ).sort("prevalence", descending=True, maintain_order=True)
        load = day.budgets.select("site", "budget", arrivals=arrivals.sum(0), to_test=tests.sum(0))
        share_tested = tests.sum(0) / np.maximum(arrivals.sum(0), 1)
        at_random = belief.mean @ arrivals @ share_tested
        settings = {name: value for name, value in as_data(self).items() if name != "seed"}
        result = replace(summarise(types, load, at_random, splits, day.today, self.watch), scenario=settings)
        chosen = pl.DataFrame([day.manifest["id"].gather(rows), sites, kinds])
        return Allocation(chosen, types, result, notes, seed if self.seed is None else None)


def _draw(cells: np.ndarray, quota: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The rows of a uniform sample from each cell, of the size that its quota gives."""
    queue = pl.DataFrame({"row": rng.permutation(len(cells))}).with_columns(cell=pl.lit(pl.Series(cells)).gather("row"))
    turn = queue.select(pl.int_range(pl.len()).over("cell")).to_series().to_numpy()
    return np.sort(queue["row"].to_numpy()[turn < quota[queue["cell"].to_numpy()]])


def read_day(
    manifest: Source,
    budgets: Source,
    results: Source | None = None,
    lists: Source | None = None,
    public: Source | None = None,
    today: date | None = None,
    reader: Reader | None = None,
) -> Day:
    """Read and check a day's tables, each of which is a file or a data frame.

    Args:
        manifest: Today's travellers: `id`, `site` and `country`, and optionally `region`, `age` and `gender`.
        budgets: Each `site` and its `budget` of tests.
        results: Past tests: `date`, `country`, and `result` or else `tests` and `positives`.
        lists: Each listed `country` and its `list`, optionally with a `start` and an `end`.
        public: Figures by `date` and `country`: any of `cases`, `deaths` and `positivity`.
        today: The day to allocate. By default, the day after the newest result.
        reader: Settles spellings of dates and numbers that a file leaves open.

    Returns:
        The day, for `Allocator.decide`.
    """
    reader = reader or Reader()
    sites = reader.budgets(budgets)
    past = NO_RESULTS if results is None else reader.results(results, sites)
    with located_in(past if results is None else results, "results"):
        if today is None:
            refuse_late_strays(past)
            today = day_after(past)
        refuse_rows(past, pl.col("date") > today, f"this is after the day to allocate, {today}", "date")
        refuse_early_strays(past, today)
    spells = None if lists is None else reader.lists(lists)
    figures = None
    if public is not None:
        figures = reader.public(public)
        with located_in(public, "public"):
            refuse_early_strays(figures, today)
    travellers = reader.manifest(manifest, sites)
    return Day(today, travellers, sites, past, spells, figures)


def allocate(
    manifest: Source,
    budgets: Source,
    results: Source | None = None,
    *,
    lists: Source | None = None,
    public: Source | None = None,
    today: date | str | None = None,
    dates: DateOrder | None = None,
    decimal: DecimalMark | None = None,
    **settings: object,
) -> Allocation:
    """Choose who to test today, within each site's budget. Each table is a file or a data frame.

    Args:
        manifest: Today's travellers: `id`, `site` and `country`, and optionally `region`, `age` and `gender`.
        budgets: Each `site` and its `budget` of tests.
        results: Past tests: `date`, `country`, and `result` or else `tests` and `positives`.
        lists: Each listed `country` and its `list`, optionally with a `start` and an `end`.
        public: Figures by `date` and `country`: any of `cases`, `deaths` and `positivity`.
        today: The day to allocate. By default, the day after the newest result.
        dates: How to read a date such as 01/02/2020, where a table does not show it.
        decimal: The decimal mark, where a table does not show it.
        settings: Any fields of `Allocator`, such as `policy` and `seed`.

    Returns:
        The travellers to test as `chosen`, each type's prevalence and advice as `types`, and the report as
        `result`.

    Raises:
        InputError: If a table has a fault. The message names the table and the row.

    Example:
        >>> import polars as pl
        >>> from tatonne import screening
        >>> manifest = pl.DataFrame({"id": ["A1", "A2"], "site": "Harbour", "country": ["FR", "DE"]})
        >>> budgets = pl.DataFrame({"site": "Harbour", "budget": 1})
        >>> results = pl.DataFrame({"date": "2020-08-24", "country": ["FR", "DE"], "tests": 900, "positives": [1, 20]})
        >>> screening.allocate(manifest, budgets, results, policy="greedy", pending_days=0).chosen["id"].to_list()
        ['A2']
    """
    with explained():
        allocator = Allocator.model_validate(settings)
        when = _When.model_validate({"today": today})
    return allocator.decide(read_day(manifest, budgets, results, lists, public, when.today, Reader(dates, decimal)))


class _When(Spec):
    today: date | None
