import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad

import tatonne
from tatonne import Group, InputError, pricing
from tatonne.pricing import FixedPrice, Offers, QueryMarket, Seller
from tatonne.pricing.routers.gateway_2026 import Gateway2026

KEY = jax.random.PRNGKey(0)
SHAPES = [pricing.Cliff(), pricing.Linear(), pricing.Logit(steepness=1.5), pricing.Sigmoid(), pricing.Tiers()]
SPLITTERS = [pricing.Cheapest(), pricing.InversePrice(), pricing.Prop(), pricing.Gateway2022(), pricing.BestValue()]


def offers(asks, **traits):
    asks = jnp.asarray(asks, float)
    ones = jnp.ones_like(asks)
    sellers = jax.tree.map(lambda trait: trait * ones, Seller()).model_copy(
        update={k: v * ones for k, v in traits.items()}
    )
    return Offers(asks, sellers, pricing.Cliff(), ones > 0, ones, 10.0, 60.0, asks < 1)


@jax.jit
def route(router, offers):
    return router.route(router.init(offers.sellers), offers)[1]


def first_step(world, *groups):
    """The flows of one step at fixed prices."""
    groups = [
        Group(FixedPrice(price=price), name=str(i), traits=Seller(**traits)) for i, (price, traits) in enumerate(groups)
    ]
    world, prices = world.seat(groups), jnp.array([group.agent.price for group in groups])
    state, outcome = jax.jit(lambda: world.step(KEY, world.init(KEY), {"seller": prices}))()
    return jax.tree.map(np.asarray, outcome.metrics), state.window


@pytest.mark.parametrize("demand", SHAPES, ids=lambda demand: type(demand).__name__)
def test_surplus_is_the_area_under_the_demand_curve(demand):
    share = jax.jit(lambda log_price: demand.share(jnp.exp(log_price)) * jnp.exp(log_price))
    area = quad(lambda x: float(share(x)), np.log(0.4), 40, points=[0, np.log(5)])[0]
    assert float(demand.surplus(jnp.asarray(0.4))) == pytest.approx(area, rel=2e-3)


@given(st.sampled_from(SPLITTERS), st.lists(st.floats(0, 1.5, width=32), min_size=4, max_size=4))
def test_every_query_is_served_once_if_anyone_is_within_budget(router, asks):
    queries = np.asarray(route(router, offers(asks)).queries)
    assert queries.sum() == pytest.approx(float(min(asks) < 1), abs=1e-5)
    assert (queries[np.array(asks) >= 1] == 0).all()


def test_the_simple_routers_follow_their_formulas():
    assert route(pricing.Cheapest(), offers([0.2, 0.4, 0.2, 2])).queries.tolist() == [0.5, 0, 0.5, 0]
    assert route(pricing.InversePrice(), offers([0.1, 0.2, 0.2, 2])).queries == pytest.approx([0.5, 0.25, 0.25, 0])


@pytest.mark.parametrize(("sellers", "nash"), [(3, 0.512), (10, 0.415)])
def test_the_proportional_router_has_the_published_nash_price(sellers, nash):
    asks = np.linspace(0.3, 0.7, 401)
    fees = jax.vmap(lambda ask: route(pricing.Prop(), offers(jnp.full(sellers, nash).at[0].set(ask))).fees[0])(asks)
    assert asks[fees.argmax()] == pytest.approx(nash, abs=0.003)


@pytest.mark.parametrize("sellers", [5, 40])
def test_the_2022_gateways_shares_are_those_of_its_lottery(sellers):
    draw = np.random.default_rng(1)
    asks, stakes = draw.uniform(0, 1.1, sellers), 10 ** draw.uniform(5, 7, sellers)
    golden = (5**0.5 - 1) / 2
    fees = np.where(asks < 0.6011, 0.75 * (0.6011 + asks), asks)
    utility = (
        (asks <= 1) * np.maximum(1 / (fees + golden) - golden, 1e-18) ** 0.5 * (1 - np.exp(-0.0008 * 0.0025 * stakes))
    )
    kept = (asks <= 1) & (utility >= utility.max() * (1 - np.linspace(0, 1, 20_000)[:, None] ** 1.1))
    tickets = kept * np.log(1 + (stakes + 1000) / 100)
    shares = (tickets / tickets.sum(axis=1, keepdims=True)).mean(axis=0)
    routing = route(pricing.Gateway2022(), offers(asks, stake=stakes))
    assert routing.queries == pytest.approx(shares, abs=2e-4)
    assert routing.fees == pytest.approx(shares * fees, abs=2e-4)


@pytest.mark.parametrize(
    ("latencies", "rivals", "chosen", "passed_over"),
    [
        ([80, 150, 200, 250], 0, 0.98, 0.99),
        ([80, 150, 200, 250], 0.3, 0.595, 0.61),
        ([300, 150, 200], 0, 1.0, None),
        ([300, 150, 200, 250], 0.3, 0.29, 0.31),
        ([300, 150, 200, 250], 0, None, 0.0),
    ],
)
def test_todays_gateway_selects_up_to_the_known_cliffs(latencies, rivals, chosen, passed_over):
    for ask, expected in ((chosen, 1), (passed_over, 0)):
        if ask is not None:
            offered = offers([ask, *[rivals] * (len(latencies) - 1)], latency_ms=np.array(latencies))
            assert route(Gateway2026(estimates="fixed", ties="last"), offered).queries[0] == expected


def test_todays_gateway_pays_its_floor_and_sellers_refuse_what_falls_short():
    router = Gateway2026(estimates="fixed", several_roots=0.25, ties="last", network_share=1)
    latencies = np.array([80, 150, 200, 250])
    free, dear = (route(router, offers([ask, 0, 0, 0], latency_ms=latencies)) for ask in (0, 0.5))
    assert sorted(free.fees.tolist()) == pytest.approx([0, *[0.98 / 3] * 3], abs=0.003)
    assert (free.refused.sum(), free.delivered.sum()) == (0, pytest.approx(1))
    assert (dear.refused[0], dear.fees[0]) == (0.25, 0.75 * 0.5)
    assert 0 < dear.fees[1:].max() < 0.26  # the controller lowers the floor to keep the total
    alone = route(router, offers([1.2, 1.2, 1.2, 1.2], latency_ms=latencies))
    assert (alone.queries.sum(), alone.refused.sum()) == (0, 2)


def test_one_subgraph_cannot_move_the_networks_floor():
    offered = offers([0.7, 0, 0], latency_ms=np.array([80, 150, 200]))
    small, whole = (route(Gateway2026(estimates="fixed", network_share=share), offered) for share in (0, 1))
    assert small.fees.tolist() == pytest.approx([0.7, 0.98 / 3, 0.98 / 3], abs=0.003)
    assert whole.fees[1] < 0.2


def test_identical_sellers_earn_alike_behind_todays_gateway():
    sellers = [{"kind": "fixed-price", "price": 0, "name": name} for name in "abcde"]
    world = {"kind": "query-market", "budget": 1, "traffic": 10, "router": "gateway-2026"}
    metrics = tatonne.run({"world": world, "agents": sellers}, steps=2000, seeds=1).metrics
    assert [metrics[f"revenue_split.{name}"].value for name in "abcde"] == pytest.approx([0.2] * 5, abs=0.03)


def test_refusals_lower_a_sellers_estimate_until_it_is_passed_over():
    offered = offers([0.5, 0, 0, 0], latency_ms=np.array([80, 150, 200, 250]))
    fixed, learnt = (route(Gateway2026(estimates=how, several_roots=0.9), offered) for how in ("fixed", "learnt"))
    assert learnt.refused[0] < 0.9 * fixed.refused[0]


def test_schedules_give_their_levels():
    def levels(schedule, *steps):
        return [float(schedule.at(KEY, jnp.int32(step))) for step in steps]

    assert levels(pricing.Stepped(levels=(2, 1), starts=(0, 5), period=8), 4, 5, 8) == [2, 1, 2]
    assert levels(pricing.Cyclic(level=10, swing=4, period=8), 0, 2, 6) == pytest.approx([10, 20, 5])
    assert levels(pricing.Absent(start=2, stop=4), 1, 2, 4) == [1, 0, 1]
    drawn = jax.vmap(pricing.Random(low=1, high=3, period=2, absent=0.25).at, (None, 0))(KEY, jnp.arange(8000))
    assert (drawn[::2] == drawn[1::2]).all()
    assert ((drawn == 0).mean(), drawn[drawn > 0].mean()) == pytest.approx((0.25, 2), abs=0.03)


@pytest.mark.parametrize(
    ("noise", "mean", "variance"),
    [
        (pricing.Gaussian(), 100, 25),
        (pricing.Poisson(), 3, 3),
        (pricing.Poisson(), 1e7, 1e7),
        (pricing.Bursty(), 100, 2940),
    ],
)
def test_noise_keeps_the_mean_and_has_its_variance(noise, mean, variance):
    def window(memory, key):
        return noise.draw(key, memory, jnp.full(1, mean, float))

    counts = np.asarray(jax.lax.scan(window, 0.0, jax.random.split(KEY, 40_000))[1], float)
    assert (counts.mean(), counts.var()) == (pytest.approx(mean, rel=0.03), pytest.approx(variance, rel=0.12))


def test_quality_cost_and_shared_capacity_bind():
    world = QueryMarket(budget=4, traffic=10, seconds=1, products=[{"name": "a", "weight": 4}, {"name": "b"}])
    shared = {"operator": "one", "capacity": 3}
    flows, _ = first_step(
        world, (2, {"product": "a", "quality": 0.5, "cost": 0.5, **shared}), (3, {"product": "b", **shared})
    )
    assert flows["served"] == pytest.approx([2, 1])
    assert flows["profit"] == pytest.approx([3, 3])
    assert (flows["dropped"], flows["buyer_surplus"]) == pytest.approx((7, 5))


def test_buyers_weigh_quality_against_price_within_their_budgets():
    buyers = [{"budget": 1, "taste": 0}, {"budget": 1, "value": 5, "taste": 2}, {"budget": 0.1}]
    world = QueryMarket(budget=1, traffic=3, seconds=1, router="best-value", buyers=buyers, show_rivals=True)
    flows, window = first_step(world, (0.9, {}), (0.2, {"quality": 0.5}))
    assert flows["served"] == pytest.approx([1, 0.5])
    assert flows["buyer_surplus"] == pytest.approx((5 - 0.9) + 0.5 * (1 - 0.2))
    np.testing.assert_allclose(window.rivals, [[np.nan, 0.2], [0.9, np.nan]])


def test_a_model_bids_each_shape_at_its_own_multiple():
    products = [{"name": "a", "query": "{ a }"}, {"name": "b", "query": "{ b }", "budget": 5, "cost": 9}]
    world = QueryMarket(budget=1, traffic=2, seconds=1, products=products, noise={"spread": 0})
    flows, window = first_step(world, (0.5, {"model": "query { b } => 4; default => 1;", "cost": 0.1}))
    assert (flows["revenue"][0], window.queries[0], window.cost[0]) == pytest.approx((2.5, 5, 0.2))
    with pytest.raises(InputError, match="no product 'c'"):
        first_step(world, (1, {"product": "c"}))


@pytest.mark.parametrize(
    ("world", "rivals", "cost", "best"),
    [
        ({"demand": "linear"}, [], 0.2, (0.25, 0.16)),
        ({"demand": "logit"}, [], 0, [2 / 3 * 0.5 ** (1 / 3)] * 2),
        ({"demand": "tiers"}, [], 0, (2, 2)),
        ({"budget": {"kind": "stepped", "levels": [1, 0.3], "starts": [0, 9]}}, [0.625], 0, (0.625, 0.625)),
    ],
)
def test_the_clairvoyant_earns_the_known_optimum(world, rivals, cost, best):
    market = QueryMarket(**{"budget": 1, "seconds": 1} | world)
    flows, _ = first_step(market, (0.1, {"cost": cost}), *((price, {}) for price in rivals))
    assert (flows["best_revenue"], flows["best_profit"]) == pytest.approx(best, rel=1e-4)


def test_a_delayed_price_takes_effect_late_and_in_part():
    class Flicker:
        def init(self, key, role):
            return 0

        def act(self, key, step, window):
            return (2.0 if step == 1 else 0.5), None

        def learn(self, key, step, experience):
            return step + 1

    result = tatonne.run(QueryMarket(budget=1, seconds=1, delay=1.25), [Flicker()], steps=5, seeds=1)
    assert result.tables["series"]["dropped"].to_list() == [None, 0, 0, 0.75, 0.25, 0]


@pytest.mark.parametrize("agent", [pricing.GaussianBandit(), pricing.Thompson(), pricing.Undercutter()], ids=str)
def test_sellers_keep_their_contract_through_missing_windows(agent):
    tatonne.check_agent(agent, QueryMarket(missing=0.3, show_fees=False), steps=15)
