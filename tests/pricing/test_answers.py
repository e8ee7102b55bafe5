"""What the query market's reports say first, on markets whose outcome can be worked out by hand."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tatonne
from tatonne.pricing.sellers.batching import one_at_a_time
from tatonne.scenario.reading import read


def run(*prices, cost=0.0, **world):
    sellers = [
        {"kind": "fixed-price", "name": name, "price": price, "cost": cost}
        for name, price in zip("ab", prices, strict=False)
    ]
    return tatonne.run({"world": {"kind": "query-market", "budget": 1, **world}, "agents": sellers}, steps=5, seeds=1)


@pytest.mark.parametrize(
    ("prices", "settings", "sentences"),
    [
        (
            [0.4],
            {},
            [
                "The seller earned 40% of the revenue that the best price would have brought",
                "Fees came to 40% of the buyers' budget over the run (40% by the end)",
                "and left buyers a surplus of 60%.",
                "Every query was served.",
            ],
        ),
        ([2], {}, ["earned 0% of the revenue", "Of the queries, 100% went unserved."]),
        ([0.4], {"traffic": 0}, ["No buyers came, so nothing was sold."]),
        ([0.6], {"cost": 0.2}, ["earned 50% of the profit"]),
        ([3], {"cost": 2}, ["No price could have earned any profit."]),
        ([0.25, 0.5], {}, ["The seller “a” earned 50% of the revenue", "a surplus of 75%"]),
        ([0.25], {"demand": "linear"}, ["earned 75% of the revenue", "Of the would-be buyers, 25% bought nothing."]),
    ],
)
def test_the_answer_gives_this_runs_figures(prices, settings, sentences):
    result = run(*prices, **settings)
    assert [sentence for sentence in sentences if sentence not in result.answer] == [], result.answer
    assert all(result.meanings[name].label for name in result.metric_names)


def test_the_demo_says_which_gateway_is_better_and_for_whom():
    result = tatonne.run("two-gateways", seeds=8)
    assert "For sellers, “gateway-2022” is better" in result.answer
    assert "For buyers, “cheapest” is better" in result.answer
    for case in result.cases:
        shares = sum(result.samples(name, case) for name in ("take", "buyer_share", "dropped"))
        assert shares == pytest.approx(1, abs=1e-4)


def test_rivals_are_ranked_by_their_revenue():
    result = tatonne.run("update-rules", seeds=8)
    assert f"revenue, {result.quote('revenue_split.rolling-ppo')}, went to “rolling-ppo”" in result.answer


@pytest.mark.parametrize(
    ("scenario", "check"),
    [
        ("race-to-the-bottom", "prices race to the bottom"),
        ("moving-budget", "the deepest cut locks it out"),
        ("no-demand", "without the pull, the policy spreads"),
    ],
)
def test_a_check_that_confirms_a_fault_is_marked_as_one(scenario, check):
    assert [each.name for each in read(scenario).document.checks if each.flaw] == [check]


@pytest.mark.parametrize(("seeds", "sellers"), [(1, 1), (1, 3), (2, 3)])
def test_a_batch_run_one_at_a_time_gives_what_vmap_gives_in_at_most_one_loop(seeds, sellers):
    def learn(state, rate):
        return {"mean": rate * state.sum(), "state": jnp.cumsum(state)}

    def batched(function):
        return jax.vmap(jax.vmap(function, (0, None)))

    states, rates = np.arange(seeds * sellers * 4.0).reshape(seeds, sellers, 4), np.arange(1.0, seeds + 1)
    jax.tree.map(np.testing.assert_allclose, *(batched(each)(states, rates) for each in (one_at_a_time(learn), learn)))
    program = jax.jit(batched(one_at_a_time(learn))).lower(states, rates).as_text()
    assert program.count("stablehlo.while") == (seeds * sellers > 1)
