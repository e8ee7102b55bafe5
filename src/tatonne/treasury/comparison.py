"""Fitting every sampler to a price history, and comparing them on returns that they have not seen."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import numpy as np
import polars as pl

from tatonne.core.compiling import use_disk_cache
from tatonne.core.errors import InputError
from tatonne.core.panels import Metric
from tatonne.core.result import Result
from tatonne.core.spec import as_data, explained
from tatonne.tables import located_in
from tatonne.tables.cells import DateOrder, DecimalMark
from tatonne.tables.reading import Source
from tatonne.treasury import price_panels, stored
from tatonne.treasury.autoencoder import Autoencoder
from tatonne.treasury.garch import Garch
from tatonne.treasury.nig import NormalInverseGaussian
from tatonne.treasury.prices import Prices, read_prices
from tatonne.treasury.samplers import Laplace, Normal, Sampler

MODELS: dict[str, type[Sampler]] = {
    "nig": NormalInverseGaussian,
    "laplace": Laplace,
    "autoencoder": Autoencoder,
    "garch": Garch,
    "normal": Normal,
}
_FEWEST_RETURNS = 40
_MOST_UNCHANGED = 1 / 3  # beyond it, the likeliest NIG shrinks to a spike at 0 and still scores best
_PATHS, _STEPS = 500, 360
"""Drawn from each model, for its tails and its fan chart."""
_IN_WORDS = {
    "nig": "normal-inverse Gaussian",
    "laplace": "Laplace",
    "autoencoder": "autoencoder",
    "garch": "GARCH",
    "normal": "normal",
}


@dataclass(frozen=True)
class Fitted:
    """What `fit_prices` gives: the history, a sampler for each model, and the comparison as a result."""

    prices: Prices
    samplers: dict[str, Sampler]
    """Fitted to the whole history."""
    result: Result

    def summary(self) -> dict[str, object]:
        """What `--json` prints, besides the metrics."""
        fits = {row.pop("model"): row for row in self.result.tables["fits"].to_dicts()}
        for name, sampler in self.samplers.items():
            fits[name]["parameters"] = {key: x for key, x in as_data(sampler).items() if isinstance(x, float)}
        prices, dates = self.prices, self.prices.table["date"]
        span = {"first": str(dates[0]), "last": str(dates[-1]), "interval_seconds": prices.interval.total_seconds()}
        faults = {"gaps": len(prices.gaps), "missing": prices.gaps["missing"].sum(), "repeated_dates": prices.repeats}
        return {"returns": len(prices.returns), **span, **faults, "notes": list(prices.notes), "fits": fits}

    def files(self) -> dict[str, str]:
        """Each sampler, for a treasury's `shocks`."""
        return {f"{name}.json": stored.dumps(sampler) for name, sampler in self.samplers.items()}


def fit_prices(
    source: Source,
    *,
    martingale: bool = False,
    held_out: float = 0.2,
    column: str | None = None,
    dates: DateOrder | None = None,
    decimal: DecimalMark | None = None,
) -> Fitted:
    """Fit five models of log returns to a price history, and compare them on returns that they have not seen.

    Args:
        source: A file or a data frame of dates and closes.
        martingale: Whether the samplers keep the expected price level. Likelihoods use each model's own drift either
            way.
        held_out: The newest share of the returns, on which models that were fitted without them are compared.
        column: The header of the closes, if it is not a usual one.
        dates: The order of day, month and year, where the file leaves it in doubt.
        decimal: The decimal mark, where the file leaves it in doubt.

    Returns:
        The `samplers`, fitted to the whole history, and the `result` of the comparison.
    """
    began = perf_counter()
    use_disk_cache()
    if not 0.05 <= held_out <= 0.5:
        raise InputError(f"held-out = {held_out}: it must be from 0.05 to 0.5.")
    prices = read_prices(source, column=column, dates=dates, decimal=decimal)
    returns = prices.returns
    cut = round(len(returns) * (1 - held_out))
    with located_in(source):
        _require_fittable(returns, cut)
        trials = {name: _trial(name, returns, cut, martingale) for name in MODELS}

    fits = pl.DataFrame([{"model": name, **trial.scores} for name, trial in trials.items()])
    scores = dict(fits.select("model", "held_out_per_return").rows())
    metrics = pl.DataFrame([{f"held_out_{name}": score for name, score in scores.items()}])
    best = max(scores, key=scores.__getitem__)
    result = Result(
        {"metrics": metrics, "fits": fits, "prices": prices.table, "gaps": prices.gaps},
        title=f"Return models for {'a price history' if isinstance(source, pl.DataFrame) else Path(source).name}",
        description=f"Five models of {len(returns):,} log returns, scored on the newest {len(returns) - cut:,}.",
        answer=_answer(best, trials[best].scores, _traits(returns), len(returns) - cut),
        meanings={f"held_out_{name}": _meaning(name) for name in MODELS},
    )
    samples = {"held-out returns": returns[cut:]} | {name: trial.earlier_draws for name, trial in trials.items()}
    result = price_panels.with_fits(result, prices, _traits(returns))
    result = price_panels.with_held_out(result, samples)
    result = price_panels.with_paths(result, prices, best, trials[best].draws)
    samplers = {name: trial.sampler for name, trial in trials.items()}
    return Fitted(prices, samplers, replace(result, seconds={"compile": 0.0, "run": perf_counter() - began}))


def _meaning(model: str) -> Metric:
    return Metric(
        label=f"score of the {_IN_WORDS[model]} model",
        meaning="The mean log-density of the held-out returns.",
        better="higher",
    )


def _answer(best: str, its_traits: Mapping[str, float], data_traits: Mapping[str, float], held_out: int) -> str:
    expected, seen = (f"{np.expm1(traits['quantile_1']):+.2%}" for traits in (its_traits, data_traits))
    return (
        f"The {_IN_WORDS[best]} model best predicts the newest {held_out:,} returns, which it had not seen. "
        f"In it, one close in a hundred moves by {expected} or worse; in the history, by {seen} or worse."
    )


def _require_fittable(returns: np.ndarray, cut: int) -> None:
    if len(returns) < _FEWEST_RETURNS:
        raise InputError(f"{len(returns)} returns are too few to fit. Give at least {_FEWEST_RETURNS + 1} closes.")
    if returns[:cut].std() < 1e-12:
        raise InputError("the returns do not vary, so there is nothing to fit.")
    unchanged = (returns == 0).mean()
    if unchanged > _MOST_UNCHANGED:
        raise InputError(
            f"{unchanged:.0%} of the closes equal the one before, so a fit would understate the risk. "
            "Give closes that are further apart in time, or have more decimals."
        )


class _Trial(NamedTuple):
    sampler: Sampler
    scores: dict[str, float]
    draws: np.ndarray
    earlier_draws: np.ndarray
    """From the fit that has not seen the held-out returns."""


def _trial(name: str, returns: np.ndarray, cut: int, martingale: bool) -> _Trial:
    with explained(name):
        whole, earlier = MODELS[name].fit(returns), MODELS[name].fit(returns[:cut])
        sampler = whole.replace(martingale=martingale)
    draws = sampler.sample(_STEPS, _PATHS)
    scores = {
        "log_likelihood": whole.log_densities(returns).sum(),
        "held_out_per_return": earlier.log_densities(returns)[cut:].mean(),
    }
    return _Trial(sampler, scores | _traits(draws), draws, earlier.sample(_STEPS, _PATHS))


def _traits(returns: np.ndarray) -> dict[str, float]:
    sizes = np.abs(returns) - np.abs(returns).mean()
    return {
        "quantile_1": float(np.quantile(returns, 0.01)),
        "quantile_99": float(np.quantile(returns, 0.99)),
        "clustering": float((sizes[..., 1:] * sizes[..., :-1]).mean() / max((sizes**2).mean(), 1e-300)),
    }
