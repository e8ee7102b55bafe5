"""The two tutorial worlds, against theory."""

import tomllib
from pathlib import Path

import jax
import numpy as np
import pytest

import tatonne
from tatonne import Agent, Group, mechanisms
from tatonne.mechanisms import Auction, FeeMarket
from tatonne.mechanisms.auctions import Lot


class Equilibrium(Agent):
    rule: str
    bidders: float
    reserve: float

    def act(self, key, state, observation):
        value, n, r = observation["value"], self.bidders, self.reserve
        all_pay = ((n - 1) * value**n + r**n) / n
        bids = {"first-price": all_pay / value ** (n - 1), "second-price": value, "all-pay": all_pay}
        return jax.numpy.where(value >= r, bids[self.rule], 0), ()


@pytest.mark.parametrize("rule", ["first-price", "second-price"])
@pytest.mark.parametrize(("bidders", "reserve"), [(2, 0), (2, 0.5), (3, 0.3)])
def test_revenue_is_the_same_under_either_rule(rule, bidders, reserve):
    agents = [Group(Equilibrium(rule=rule, bidders=bidders, reserve=reserve), bidders)]
    found = tatonne.run(Auction(rule=rule, bidders=bidders, reserve=reserve), agents, steps=10_000).metrics["revenue"]
    n = bidders
    assert found.value == pytest.approx(
        (n - 1) / (n + 1) + reserve**n - 2 * n * reserve ** (n + 1) / (n + 1), abs=0.002
    )


def test_all_pay_raises_as_much_with_a_reserve_on_bids():
    # Bidders with values under 1/2 stay out, if the least bid is (1/2)².
    agents = [Group(Equilibrium(rule="all-pay", bidders=2, reserve=0.5), 2)]
    found = tatonne.run(Auction(rule="all-pay", reserve=0.25), agents, steps=10_000).metrics["revenue"]
    assert found.value == pytest.approx(5 / 12, abs=0.003)


def test_hindsight_credits_half_for_a_tie():
    lot = Lot(np.ones(2), last_bids=np.array([0.25, 0.5]), last_values=np.ones(2))
    seen = Auction(grid=3, feedback=True).observe(lot)["bidder"]["hindsight"]
    assert seen.tolist() == [[0, 0.25, 0.25], [0.375, 0.5, 0.25]]


def fees(highest, lowest=200, **settings):
    world = FeeMarket(lowest_value=lowest, highest_value=highest, **settings)
    result = tatonne.run(
        world, [{"kind": "fixed", "action": 0.125}], steps=20_000, seeds=1, record={"end_steps": 10_000}
    )
    return {name: result.metrics[f"{name}_end"].value for name in ("base_fee", "block", "miss")}


def test_the_fee_rests_while_step_times_elasticity_is_under_two():
    assert fees(100, lowest=0) == pytest.approx({"base_fee": 75, "block": 1, "miss": 0}, abs=1e-9)
    assert fees(262) == pytest.approx({"base_fee": 246.5, "block": 1, "miss": 0}, abs=1e-6)  # a gain of 1.99
    assert fees(260)["miss"] > 0.9  # 2.04


def test_the_mean_block_is_that_of_leonardos_and_others():
    assert fees(260)["block"] == pytest.approx(1.055, abs=5e-4)
    assert fees(201)["block"] == pytest.approx(1.0624, abs=2e-4)
    assert fees(201, rule="exponential")["block"] == pytest.approx(1, abs=2e-4)


def test_the_base_fees_checks_pass_and_can_fail():
    assert tatonne.run("base-fee").passed
    assert {
        check.verdict for check in tatonne.run("base-fee", set={"agents.action": 0.5, "world.arrivals": 8}).checks
    } == {"fail"}


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        (
            "first-price",
            {"agents": [{"kind": "fixed", "action": 0.1, "count": 2}], "training.deviation": 5, "steps": 200},
        ),
        ("best-reserve", {"agents": [{"kind": "fixed", "action": 0.1, "count": 2}], "world.reserve": 0.5}),
    ],
)
def test_the_auctions_checks_fail_for_bidders_who_do_not_learn(name, changes):
    assert {check.verdict for check in tatonne.run(name, set=changes).checks} == {"fail"}


def test_each_world_is_under_a_hundred_lines():
    folder = Path(mechanisms.__file__).parent
    assert all(len((folder / name).read_text().splitlines()) < 100 for name in ("auctions.py", "fee_market.py"))


def test_each_check_of_the_collusion_and_of_the_governor_can_fail(tmp_path):
    def verdicts(bid):
        result = tatonne.run("colluding-bidders", [{"kind": "fixed", "action": bid, "count": 2}], seeds=2)
        return [check.verdict for check in result.checks]

    assert (verdicts(18), verdicts(0)) == (["fail", "pass", "pass"], ["pass", "fail", "fail"])
    scenario = tomllib.loads(tatonne.init("fee-governor", tmp_path / "governor.toml").read_text())
    scenario["compare"]["governor"]["learnt"] = {"agents.action": 0.5}
    assert [check.verdict for check in tatonne.run(scenario).checks] == ["fail"]
