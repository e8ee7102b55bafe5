"""`Catalogue`: products that share what they learn, and take sales from each other."""

import numpy as np
import pytest
from scipy.special import softmax

from tatonne import Catalogue, InputError, Pricer
from tests.pricing.markets import DAY, daily_traffic, largest_daily_change, logit, run_catalogue

MONTH = daily_traffic(1440)
BEST = 0.5 ** (1 / 3)


def test_substitutes_are_priced_for_their_total():
    def shares(prices):
        return softmax(np.append((np.array([1.0, 1.2]) - prices) / 0.15, 0))[:2]

    best = max(shares(np.full(2, price)).sum() * price for price in np.linspace(0.5, 1.5, 200))
    asked, profit = run_catalogue(Catalogue({"basic": 0.55, "pro": 0.8}), MONTH, shares)
    assert profit > 0.9 * best * MONTH.sum()
    assert max(largest_daily_change(prices, 1800) for prices in asked.T) <= 0.2


def test_unrelated_products_go_their_own_ways():
    runs = [run_catalogue(Catalogue({"basic": 0.45, "pro": 1.2}, seed=s), MONTH, logit, seed=s) for s in range(16)]
    assert np.mean([profit for _, profit in runs]) > 0.92 * 2 * BEST * logit(BEST) * MONTH.sum()
    assert np.mean([asked[-200:] for asked, _ in runs], axis=(0, 1)) == pytest.approx([BEST, BEST], rel=0.15)


def test_products_that_seldom_sell_learn_from_each_other():
    visitors, budgets = daily_traffic(1000, level=1.5), np.geomspace(1, 30, 16)
    catalogue = Catalogue({str(i): 0.45 * budget for i, budget in enumerate(budgets)})
    profit = run_catalogue(catalogue, visitors, lambda prices: logit(prices / budgets))[1]
    assert profit > 0.88 * BEST * logit(BEST) * budgets.sum() * visitors.sum()


def test_each_product_keeps_its_own_settings_through_saving(tmp_path):
    pro = {"start_price": 1.0, "ceiling": 1.05, "cost": 0.6, "stock": 9000, "deadline": 30 * DAY}
    catalogue = Catalogue({"basic": 0.5, "pro": pro}, tick=0.01, seed=4)
    asked, _ = run_catalogue(catalogue, MONTH[:100], logit)
    assert asked[:, 1].max() == 1.05 and (asked == asked.round(2)).all() and catalogue.products["pro"].stock < 9000
    catalogue.save(tmp_path / "saved")
    loaded = Catalogue.load(tmp_path / "saved")
    assert loaded.best_prices == catalogue.best_prices
    assert (run_catalogue(loaded, MONTH[:50], logit)[0] == run_catalogue(catalogue, MONTH[:50], logit)[0]).all()
    with pytest.raises(InputError, match="Catalogue"):
        Pricer.load(tmp_path / "saved")


def test_bad_input_is_refused_by_name_and_changes_nothing():
    catalogue = Catalogue({"basic": 0.5, "pro": 1.0})
    before = catalogue.to_bytes()
    for sales, words in (({"basci": 1}, "Did you mean 'basic'"), ({"pro": -1}, "pro"), ([1, 2], "dict")):
        with pytest.raises(InputError, match=words):
            catalogue.observe(sales)
    assert catalogue.to_bytes() == before
    catalogue.observe({"basic": None})
    assert np.isfinite(list(catalogue.propose().values())).all()
    for products, words in (({}, "from 1"), ({"a": -1}, "a: start_price"), ({"a": {"cost": 1}}, "missing")):
        with pytest.raises(InputError, match=words):
            Catalogue(products)
