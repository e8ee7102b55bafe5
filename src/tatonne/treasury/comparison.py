"""Fitting every sampler to a price history, and comparing them on returns that they have not seen."""

from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import polars as pl

from tatonne.core.compiling import use_disk_cache
from tatonne.core.errors import InputError, located
from tatonne.core.panels import Bars, Lines, Metric, Panel, Table, Text
from tatonne.core.result import Result
from tatonne.core.spec import as_data, explained
from tatonne.tables.reading import Source
from tatonne.treasury import stored
from tatonne.treasury.autoencoder import Autoencoder
from tatonne.treasury.fans import fan_panel, fan_table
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
_PATHS, _STEPS = 500, 360
_TAIL_ODDS = np.geomspace(1e-4, 0.3, 60)


@dataclass(frozen=True)
class Fitted:
    prices: Prices
    samplers: dict[str, Sampler]
    """Fitted to the whole history."""
    result: Result

    def summary(self) -> dict[str, Any]:
        """What `--json` prints, besides the metrics."""
        fits = {row.pop("model"): row for row in self.result.tables["fits"].to_dicts()}
        for name, sampler in self.samplers.items():
            fits[name]["parameters"] = {key: x for key, x in as_data(sampler).items() if isinstance(x, float)}
        prices, dates = self.prices, self.prices.table["date"]
        span = {"first": str(dates[0]), "last": str(dates[-1]), "interval_seconds": prices.interval.total_seconds()}
        faults = {"gaps": len(prices.gaps), "missing": prices.gaps["missing"].sum(), "repeated_dates": prices.repeats}
        return {"returns": len(dates) - 1, **span, **faults, "notes": list(prices.notes), "fits": fits}

    def files(self) -> dict[str, str]:
        """Each sampler, for a treasury's `shocks`."""
        return {f"{name}.json": stored.dumps(sampler) for name, sampler in self.samplers.items()}


def fit_prices(source: Source, *, martingale: bool = False, held_out: float = 0.2, **reading: Any) -> Fitted:
    """Fit on everything; and, for the comparison, again without the newest `held_out` share.

    `reading` goes to `read_prices`. Likelihoods use each model's own drift, even with `martingale`.
    """
    began = perf_counter()
    use_disk_cache()
    if not 0.05 <= held_out <= 0.5:
        raise InputError(f"held-out = {held_out}: it must be from 0.05 to 0.5.")
    prices, place = read_prices(source, **reading), "" if isinstance(source, pl.DataFrame) else source
    returns, samplers, rows = prices.returns, {}, []
    cut = round(len(returns) * (1 - held_out))
    with located(place):
        if len(returns) < _FEWEST_RETURNS:
            raise InputError(f"{len(returns)} returns are too few to fit. Give at least {_FEWEST_RETURNS + 1} closes.")
        if returns[:cut].std() < 1e-12:
            raise InputError("the returns do not vary, so there is nothing to fit.")
        draws = {}
        for name, model in MODELS.items():
            with explained(name):
                whole, earlier = model.fit(returns), model.fit(returns[:cut])
                samplers[name] = whole.replace(martingale=martingale)
            draws[name] = samplers[name].sample(_STEPS, _PATHS)
            scores = {"log_likelihood": whole.log_densities(returns).sum()}
            scores["held_out_per_return"] = earlier.log_densities(returns)[cut:].mean()
            rows.append({"model": name, **scores, **_traits(draws[name])})
            draws[f"earlier {name}"] = earlier.sample(_STEPS, _PATHS)
    result = _present(
        prices, pl.DataFrame(rows), draws, cut, f"Return models for {Path(place).name or 'a price history'}"
    )
    return Fitted(prices, samplers, Result(**result, seconds={"compile": 0.0, "run": perf_counter() - began}))


def _traits(returns: np.ndarray) -> dict[str, float]:
    sizes = np.abs(returns) - np.abs(returns).mean()
    return {
        "quantile_1": float(np.quantile(returns, 0.01)),
        "quantile_99": float(np.quantile(returns, 0.99)),
        "clustering": float((sizes[..., 1:] * sizes[..., :-1]).mean() / max((sizes**2).mean(), 1e-300)),
    }


def _tails(samples: dict[str, np.ndarray], sign: int) -> pl.DataFrame:
    curves = []
    for name, sample in samples.items():
        odds = _TAIL_ODDS[1 / sample.size <= _TAIL_ODDS]
        curves.append(pl.DataFrame({"model": name, "size": np.quantile(sign * sample, 1 - odds), "odds": odds}))
    return pl.concat(curves)


def _present(prices: Prices, fits: pl.DataFrame, draws: dict[str, np.ndarray], cut: int, title: str) -> dict[str, Any]:
    returns, best = prices.returns, fits.sort("held_out_per_return")["model"][-1]
    samples = {"held-out returns": returns[cut:]} | {name: draws[f"earlier {name}"] for name in MODELS}
    paths = prices.table["close"][-1] * np.exp(np.pad(draws[best], ((0, 0), (1, 0))).cumsum(1))
    tables = {
        "metrics": pl.DataFrame({f"held_out_{row[0]}": [row[2]] for row in fits.rows()}),
        "fits": fits,
        "overview": pl.concat([fits, pl.DataFrame([{"model": "the data", **_traits(returns)}])], how="diagonal"),
        "lead": fits.select("model", lead=pl.col("held_out_per_return") - pl.col("held_out_per_return").last())[:-1],
        "prices": prices.table,
        "history": prices.table.gather_every(len(returns) // 2000 + 1),
        "gaps": prices.gaps,
        "falls": _tails(samples, -1),
        "rises": _tails(samples, 1),
        "fan": fan_table(np.arange(_STEPS + 1), paths),
    }
    tail: dict[str, Any] = {"x": "size", "y": {"odds": "odds"}, "by": "model", "style": "path", "log_y": True}
    tail |= {"y_label": "odds of a larger one", "note": "Models fitted without the held-out returns."}
    past: dict[str, Any] = {
        "x": "date",
        "y": {"close": "close"},
        "x_label": "date",
        "y_label": "closing price",
        "log_y": True,
    }
    lead: dict[str, Any] = {"x": "model", "y": "lead", "x_label": "model", "y_label": "log-likelihood a return"}
    clustering = (
        "Quantiles are of log returns, at 1% and 99%. Clustering is the lag-1 autocorrelation of absolute returns."
    )
    panels: list[Panel] = [Text(title="About the file", note=" ".join(prices.notes), wide=True)] if prices.notes else []
    panels += [
        Table(title="Fits", table="overview", note=clustering, wide=True),
        Lines(title="Tail of falls", table="falls", x_label="fall in log price", **tail),
        Lines(title="Tail of rises", table="rises", x_label="rise in log price", **tail),
        Bars(title="Lead over the normal model, on held-out returns", table="lead", **lead),
        Lines(title="History", table="history", **past),
        fan_panel(f"Paths from {best}", tables["fan"], "price", log_y=True),
    ]
    panels += [Table(title="Gaps", table="gaps")] if len(prices.gaps) else []
    meaning = Metric(meaning="Mean log-density of the held-out returns. Higher is better.")
    return {
        "tables": tables,
        "title": title,
        "description": f"{len(returns):,} log returns. On the newest {len(returns) - cut:,}, {best} predicts best.",
        "panels": tuple(panels),
        "meanings": dict.fromkeys(tables["metrics"].columns, meaning),
    }
