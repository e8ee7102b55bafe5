"""The report on a price history and the samplers fitted to it."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import polars as pl

from tatonne.core.panels import Bars, Lines, Table, Text
from tatonne.core.result import Result
from tatonne.treasury.fans import fan_panel, fan_table
from tatonne.treasury.prices import Prices

_TAIL_ODDS = np.geomspace(1e-4, 0.3, 60)
_MOST_CLOSES_DRAWN = 2000


def with_fits(result: Result, prices: Prices, data_traits: Mapping[str, float]) -> Result:
    """Add the notes on the file, and each model's scores beside the data's own tails and clustering."""
    if prices.notes:
        result = result.with_panels(Text(title="About the file", note=" ".join(prices.notes), wide=True))
    note = "Quantiles are of log returns, at 1% and 99%. Clustering is the lag-1 autocorrelation of absolute returns."
    data = pl.DataFrame([{"model": "the data", **data_traits}])
    return result.with_panels(
        Table(title="Fits", table="overview", note=note, wide=True),
        overview=pl.concat([result.tables["fits"], data], how="diagonal"),
    )


def with_held_out(result: Result, samples: Mapping[str, np.ndarray]) -> Result:
    """Add the tails and the models' scores. `samples` are the held-out returns, and draws from each model."""
    tail = partial(
        Lines,
        note="Models fitted without the held-out returns.",
        x="size",
        y={"odds": "odds"},
        by="model",
        y_label="odds of a larger one",
        style="path",
        log_y=True,
    )
    fits, score = result.tables["fits"], pl.col("held_out_per_return")
    normal = fits.filter(model="normal").select(score).item()
    return result.with_panels(
        tail(title="Tail of falls", table="falls", x_label="fall in log price"),
        tail(title="Tail of rises", table="rises", x_label="rise in log price"),
        Bars(
            title="Lead over the normal model, on held-out returns",
            table="lead",
            x="model",
            y="lead",
            x_label="model",
            y_label="extra log-likelihood for each return",
        ),
        falls=_tails(samples, -1),
        rises=_tails(samples, 1),
        lead=fits.filter(pl.col("model") != "normal").select("model", lead=score - normal),
    )


def with_paths(result: Result, prices: Prices, model: str, returns: np.ndarray) -> Result:
    """The history, and where one model's `returns` take it."""
    paths = prices.table["close"][-1] * np.exp(np.pad(returns, ((0, 0), (1, 0))).cumsum(1))
    fan = fan_table(np.arange(paths.shape[1]), paths)
    result = result.with_panels(
        Lines(
            title="History",
            table="history",
            x="date",
            y={"close": "close"},
            x_label="date",
            y_label="closing price",
            log_y=True,
        ),
        fan_panel(f"Paths from {model}", fan, "price", "closes after the last", log_y=True),
        history=prices.table.gather_every((len(prices.table) - 1) // _MOST_CLOSES_DRAWN + 1),
        fan=fan,
    )
    return result.with_panels(Table(title="Gaps", table="gaps")) if len(prices.gaps) else result


def _tails(samples: Mapping[str, np.ndarray], sign: int) -> pl.DataFrame:
    curves = []
    for name, sample in samples.items():
        odds = _TAIL_ODDS[1 / sample.size <= _TAIL_ODDS]
        curves.append(pl.DataFrame({"model": name, "size": np.quantile(sign * sample, 1 - odds), "odds": odds}))
    return pl.concat(curves)
