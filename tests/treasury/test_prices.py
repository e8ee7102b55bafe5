import json
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from scipy import stats

from tatonne import InputError, treasury

RETURNS = {
    "binance_klines_ethusdt_1d.csv": (1308, 0, ""),
    "binance_klines_ethusdt_1h.json": (239, 0, ""),
    "coingecko_btc_usd_1d.csv": (4277, 4, "Gaps"),
    "coingecko_eth_usd_1d.csv": (3447, 1, "Gaps"),
    "coinmarketcap_btc_usd_1d.csv": (399, 0, ""),
    "cryptodatadownload_binance_ethusdt_1d.csv": (3141, 6, "Gaps"),
    "cryptodatadownload_binance_ethusdt_1d_old.csv": (1231, 0, "Repeated dates"),
    "messy_coinmarketcap_eth_usd_1d.csv": (199, 0, "close_price"),
    "messy_spreadsheet_ethusdt_1d.csv": (199, 10, "Gaps"),
    "yahoo_btc_usd_1d_tabs.csv": (3191, 9, "decimal point"),
    "yahoo_eth_usd_1d.csv": (1349, 4, "decimal point"),
}


@pytest.mark.parametrize("name", RETURNS)
def test_real_files(shared_data, name):
    prices, (count, missing, note) = treasury.read_prices(shared_data / "prices" / name), RETURNS[name]
    assert (len(prices.returns), prices.gaps["missing"].sum()) == (count, missing)
    assert note in " ".join(prices.notes) if note else not prices.notes
    assert "00:00:00" not in " ".join(prices.notes)
    assert np.abs(prices.returns).max() < 1.5


def test_reference_fits(cli, shared_data, open_report):
    file = shared_data / "prices/cryptodatadownload_binance_ethusdt_1d.csv"
    found = cli("fit", "prices", file, "--json", "--martingale", "--out", "fit").json
    fits = found["fits"]
    assert found["returns"] == 3141
    for name, expected in {"nig": 5551.2515, "laplace": 5549.4362, "normal": 5177.0194}.items():
        assert fits[name]["log_likelihood"] == pytest.approx(expected, abs=1e-4)
    expected = {"a": 0.433873, "b": -0.003567, "location": 0.00085766, "scale": 0.03072017}
    assert fits["nig"]["parameters"] == pytest.approx(expected, rel=0.005)
    assert fits["garch"]["clustering"] > 0.1 > 0.02 > fits["nig"]["clustering"]
    assert fits["autoencoder"]["held_out_per_return"] > fits["normal"]["held_out_per_return"]
    for name in fits:
        assert treasury.Treasury(shocks=f"fit/{name}.json").shocks.martingale
    assert "best predicts the newest 628 returns" in open_report("fit/report.html").inner_text("body")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "Date,Close\n2024-01-03,4\n2024-01-02,2\n2024-01-02,2\n2024-01-01,1\n2024-01-04,\n"),
        ("a.csv", "".join(f"{1704067200000 + day * 86400000},9,9,9,{2**day}.0,1,1,1,1,1,1,0\n" for day in range(3))),
        ("a.csv", "Klines\r\n" + "".join(f"{1704067200 + day * 86400};9;9;9;{2**day},0;\r\n" for day in range(3))),
        ("a.json", json.dumps({"prices": [[1704067200000 + day * 86400000, 2**day] for day in range(3)]})),
        ("a.json", json.dumps([{"time": f"2024-01-0{day + 1}", "close": 2**day} for day in range(3)])),
        ("a.csv", ",close\n2024-01-01,1\n2024-01-02,2\n2024-01-03,4\n"),
        ("a.csv", '"";"Close"\n"13.01.2024";1\n"14.01.2024";2\n"15.01.2024";4\n'),
        ("a.csv", ",date,close\n0,2024-01-01,1\n1,2024-01-02,2\n2,2024-01-03,4\n"),
        ("a.csv", "Price,Close,Low\nTicker,A,A\nDate,,\n2024-01-01,1,1\n2024-01-02,2,1\n2024-01-03,4,1\n"),
        ("a.csv", "Ticker,A,A\nPrice,Low,Close\nDatetime,,\n2024-01-01,1,1\n2024-01-02,1,2\n2024-01-03,1,4\n"),
        ("a.csv", "date,close\n2023-12-30,0\n2023-12-31,0.00\n2024-01-01,1\n2024-01-02,2\n2024-01-03,4\n"),
        ("a.csv", "date,price\n2024-01-01,0.2625\n2024-01-02,525\n2024-01-03,1.05\n"),
    ],
)
def test_layouts(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    np.testing.assert_allclose(treasury.read_prices(tmp_path / name).returns, np.log([2, 2]))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "date,close\n2024-01-01,1\n2024-01-02,0\n", "row 3"),
        ("a.csv", "date,close\n2024-01-01,1\n2024-01-01,2\n", "different close"),
        ("a.csv", "date,close\n2024-01-01,25.713.354.950.049\n", "decimal point"),
        ("a.csv", ",close\n0,1\n1,2\n", "no column is headed 'date'"),
        ("a.csv", "Price,Close\nTicker,A\nDate,\n2024-01-01,1\n2024-01-02,-2\n", "row 5"),
        ("a.csv", "Price,Close,Close\nTicker,A,B\nDate,,\n2024-01-01,1,1\n", "two columns could be 'close'"),
        ("a.csv", "date,volume\n2024-01-01,1\n", "'close'"),
        ("a.csv", "date,close\n2024-01-01,1\n2024-01-02,2\n", "too few"),
        ("a.csv", "date,close\n" + "".join(f"{date(2024, 1, 1) + timedelta(n)},1\n" for n in range(50)), "do not vary"),
        ("a.json", "[[1, 2, 3]]", "not JSON with rows"),
        ("a.json", "[[1704067200000, 1, 2, 3, 1, 9]]", "columns' names"),  # exchanges differ on where the close is
        ("a.csv", "Datum;Volumen\n2024-01-01;5\n", "no column is headed"),
    ],
)
def test_bad_files(cli, tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    assert cli("fit", "prices", name).refused(name, cause)


def test_a_price_that_mostly_stands_still_is_refused():
    closes = np.exp(np.random.default_rng(0).normal(0, 0.02, 100).cumsum()).repeat(2)
    frame = pl.DataFrame({"date": [date(2024, 1, 1) + timedelta(n) for n in range(200)], "close": closes})
    with pytest.raises(InputError, match="50% of the closes equal the one before"):
        treasury.fit_prices(frame)


def test_a_data_frame_is_read():
    frame = pl.DataFrame({"date": [date(2024, 1, 1), date(2024, 1, 2)], "mine": [1.0, np.e]})
    assert treasury.read_prices(frame, column="mine").returns == pytest.approx([1])


def test_nig_agrees_with_scipy():
    model = treasury.NormalInverseGaussian(a=0.8, b=-0.3, location=0.01, scale=0.03, martingale=False)
    peer, draws = stats.norminvgauss(0.8, -0.3, 0.01, 0.03), model.sample(16, 20_000).ravel()
    np.testing.assert_allclose(model.log_densities(draws[:50]), peer.logpdf(draws[:50]))
    odds = [0.01, 0.2, 0.5, 0.8, 0.99]
    np.testing.assert_allclose(peer.cdf(np.quantile(draws, odds)), odds, atol=0.003)


@pytest.mark.parametrize(
    "sampler",
    [
        treasury.Normal(location=0.01, scale=0.1),
        treasury.Laplace(location=0.01, scale=0.07),
        treasury.NormalInverseGaussian(a=1, b=0.2, scale=0.08),
        treasury.Garch(volatility=0.1, alpha=0.1, beta=0.6),
        treasury.Autoencoder(windows=[[0.1, 0], [-0.1, 0.05]], noise=[0.05, 0.1]),
    ],
    ids=lambda sampler: type(sampler).__name__,
)
def test_martingales_keep_the_expected_price(sampler):
    prices = np.exp(sampler.sample(16, 20_000).sum(1))
    assert prices.mean() == pytest.approx(1, abs=4 * stats.sem(prices))
    assert 4 * stats.sem(prices) < 0.02  # without the correction, each of these drifts by 7% or more


def test_garch_recovers_its_parameters():
    found = treasury.Garch.fit(treasury.Garch(volatility=0.02, alpha=0.1, beta=0.8).sample(20_000)[0])
    assert (found.alpha, found.beta) == pytest.approx((0.1, 0.8), abs=0.03)


def test_a_tail_with_no_mean_cannot_be_a_martingale():
    with pytest.raises((InputError, ValueError), match="no mean"):
        treasury.NormalInverseGaussian(a=0.1, scale=0.2)


def walk(hours):
    """Closes this many hours apart, with a daily volatility of 4%."""
    moves = np.random.default_rng(0).normal(0, 0.04 * np.sqrt(np.array(hours) / 24))
    dates = np.datetime64("2023-01-01T00", "us") + np.cumsum(hours) * np.timedelta64(1, "h")
    return pl.DataFrame({"date": dates, "close": 1000.5 * np.exp(moves.cumsum())})


@pytest.mark.parametrize("hours", [[24] * 300 + [1] * 240, [1] * 2400 + [24] * 300], ids=["then hours", "then days"])
def test_hours_among_days_are_thinned(hours):
    prices = treasury.read_prices(walk(hours))
    assert prices.table["date"].diff().min() == timedelta(1)
    assert prices.returns.std() == pytest.approx(0.04, rel=0.08) and "two intervals" in prices.notes[0]


def test_weeks_among_days_are_refused_but_weekends_and_nights_are_not():
    with pytest.raises(InputError, match=r"two intervals: most closes are 1 day apart.*7 days apart"):
        treasury.read_prices(walk([168] * 30 + [24] * 600))
    for hours in ([24, 24, 24, 24, 72] * 50, [1, 1, 1, 1, 1, 1, 18] * 50):
        assert len(treasury.read_prices(walk(hours)).table) == len(hours)


def test_a_frames_unnamed_index_holds_the_dates():
    assert len(treasury.read_prices(walk([24] * 5).select("close", __index_level_0__="date")).returns) == 4


def test_a_missing_year_is_not_one_wild_day():
    returns = treasury.read_prices(walk([24] * 100 + [24 * 365] + [24] * 100)).returns
    assert len(returns) == 199 and returns.std() == pytest.approx(0.04, rel=0.1)


def test_the_command_recovers_the_volatility(cli):
    walk([24] * 400).write_csv("prices.csv")
    assert cli("fit", "prices", "prices.csv", "--json").json["fits"]["normal"]["parameters"]["scale"] == pytest.approx(
        0.04, rel=0.1
    )
