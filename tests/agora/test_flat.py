import math
from random import Random

import pytest

from tatonne import InputError
from tatonne.agora import agent_accepts, cost, flat_model, gateway_fee


@pytest.mark.parametrize(
    ("text", "accepted", "fee"),
    [
        ("default => 0.5;", True, 5 * 10**17),
        ("default=>2;", True, 2 * 10**18),
        ("default => 0.00013;", True, 13 * 10**13 - 1),
        ("default => 2;\n", False, 2 * 10**18),
        ("default => 1e-3;", False, 10**15),
        ("# the default\nquery { a } => 3; default => 1;", False, 3 * 10**18),
        ("default => inf;", False, 2**128 - 1),
        *[(text, False, 0) for text in ("", "default => 1", "default => -1;", "default => 1_0;", "default => 2 * 3;")],
    ],
)
def test_todays_stack(text, accepted, fee):
    assert (agent_accepts(text), gateway_fee(text)) == (accepted, fee)


def test_a_flat_models_receipt_is_never_short():
    random, short_if_plain = Random(0), 0
    for _ in range(1000):
        price = 10 ** random.uniform(-18, -3)
        budget = float(int(price * 1e18 * random.uniform(2, 50)))
        text, plain = flat_model(price), f"default => {price:.18f};"
        assert agent_accepts(text)
        assert abs(gateway_fee(text) - price * 1e18) < 5
        assert int(gateway_fee(text) / budget * budget) >= cost(text, "{ a }")
        short_if_plain += int(gateway_fee(plain) / budget * budget) < cost(plain, "{ a }")
    assert short_if_plain > 10
    assert flat_model(0) == "default => 0;"


@pytest.mark.parametrize("price", [-1, math.nan, math.inf])
def test_impossible_prices(price):
    with pytest.raises(InputError, match="cannot be posted"):
        flat_model(price)
