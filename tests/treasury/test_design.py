import json
from concurrent.futures import CancelledError
from pathlib import Path
from threading import Event

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tatonne
from tatonne import InputError, treasury
from tatonne.core.contracts import Agent
from tatonne.core.cores import on_threads
from tatonne.core.plan import Group
from tatonne.treasury import Allocation, Cara, Crra, Pid, Treasury, monte_carlo, stored
from tatonne.treasury.sizing import cheapest_cover
from tatonne.treasury.world import Books, Terms


def test_the_cambridge_equation():
    assert treasury.cambridge_price(50e6, 0.25, 125e6) == pytest.approx(0.1)
    assert treasury.cambridge_supply(50e6, 0.25, 0.1) == pytest.approx(125e6)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"schedule": "cliff", "cliff": 3}, [0, 0, 0, 60, 60, 60, 60]),
        ({"duration": 6, "cliff": 2}, [0, 0, 20, 30, 40, 50, 60]),
        ({"schedule": "stepped", "duration": 5, "every": 2}, [0, 0, 24, 24, 48, 60, 60]),
        ({"duration": 6, "start": -3}, [30, 40, 50, 60, 60, 60, 60]),
    ],
)
def test_vesting(settings, expected):
    np.testing.assert_allclose(Allocation(tokens=60, **settings).unlocked(np.arange(7)), expected, rtol=1e-6)


@pytest.mark.parametrize(
    "labels",
    [
        ("2024-11-01", "2024-12-01", "2025-01-01"),
        ("01/11/2024", "01/12/2024", "01/01/2025"),
        ("11/01/2024", "12/01/2024", "01/01/2025"),
        ("2024-11", "2024-12", "2025-01"),
        ("11/2024", "12/2024", "01/2025"),
        ("Nov 2024", "Dec 2024", "Jan 2025"),
        ("Nov-24", "Dec-24", "Jan-25"),
        ("2024", "2025", "2026"),
        ("9", "10", "11"),
    ],
)
@pytest.mark.parametrize("direction", [1, -1])
def test_a_forecast_table_is_read_oldest_first(tmp_path, labels, direction):
    rows = [f"{label},{demand},{demand / 100}" for label, demand in zip(labels, (100, 300, 200), strict=True)]
    (path := tmp_path / "plan.csv").write_text("\n".join(["Date,Demand,Target", *rows[::direction]]))
    world = Treasury(demand=path, target={"values": str(path)})
    assert (world.demand.values.tolist(), world.target.values.tolist()) == ([100, 300, 200], [1, 3, 2])


def test_a_forecast_in_no_order_is_refused_but_other_labels_keep_theirs(tmp_path):
    path = tmp_path / "plan.csv"
    for labels in (("11", "12", "1"), ("Q4", "Q1", "Q2"), ("Nov", "Dec", "Jan"), ("now", "", "later")):
        path.write_text("month,demand\n{},1\n{},3\n{},2\n".format(*labels))
        assert treasury.Forecast(values=path).values.tolist() == [1, 3, 2]
    path.write_text("date,demand\n2024-01-31,1\n2024-03-31,3\n2024-02-29,2\n")
    with pytest.raises(ValueError, match=r"plan.csv: row 4.*out of order"):
        treasury.Forecast(values=path)


def test_a_plan_can_be_read_in_any_units():
    controls = [[2e7, 3e9, 4e-8]]
    assert list(map(float, treasury.Ilqr(controls=controls).formula().splitlines()[1].split())) == [0, *controls[0]]


def test_controllers_that_tie_are_not_ranked():
    twins = [Group(Pid(proportional=20), name=name) for name in "ab"]
    assert "cannot tell it apart from b" in tatonne.run(treasury.TreasuryStudy(stake=0), twins, steps=12).answer


def test_a_loser_is_not_published_in_place_of_your_own_agent(tmp_path):
    class Mine(Agent):
        def act(self, key, state, observation):
            return treasury.IncomeClearing().act(key, state, observation)

    study = treasury.TreasuryStudy(stake=0, chosen="mine")
    result = tatonne.run(study, [Group(Mine(), name="mine"), Group(treasury.IncomeClearing())], steps=2, seeds=1)
    with pytest.raises(InputError, match="--controller: income-clearing"):
        treasury.publish(result, tmp_path / "policy")


def test_tuning_ends_when_the_run_is_stopped():
    begun, endings = Event(), []

    def work(is_tuner, stop):
        if not is_tuner:
            begun.wait()
            raise KeyboardInterrupt
        begun.set()
        stop.wait()
        with pytest.raises(CancelledError) as ending:
            Pid().fitted(Treasury(), 2)
        endings.append(ending)

    with pytest.raises(KeyboardInterrupt):
        on_threads(work, [False, True], workers=2)
    assert len(endings) == 1


def test_the_pool_keeps_its_product():
    bought = treasury.Pool(dollars=50, fee=0).tokens_for(10, 4.0, 1.0)
    assert (100 + 10) * (25 - bought) == pytest.approx(50 * 50)


@given(st.lists(st.floats(-50, 50), min_size=3, max_size=3), st.floats(0, 3), st.floats(0, 3), st.floats(1, 100))
def test_no_action_overdraws_a_reserve_or_makes_tokens(action, dollars, tokens, supply):
    world, books, terms = Treasury(pool={"dollars": 20}), Books(supply, dollars, tokens, 1.0), Terms(1, 100, 0.5, 1, 1)
    after = world.move(books, world.affordable(books, action, terms), terms)
    assert min(after.dollars, after.tokens, after.supply - 1) > -1e-5
    assert after.supply + after.tokens == pytest.approx(supply + tokens + 0.5)


def test_certainty_equivalents_match_their_closed_forms():
    points = np.random.default_rng(0).standard_normal(200_000)
    assert Cara(aversion=0.5).certainty_equivalent(3000 + 2 * points) == pytest.approx(3000 - 1, abs=0.02)
    for aversion in (0, 1, 3):
        crra, wealth = Crra(aversion=aversion), np.exp(0.3 * points)
        sure = crra.certainty_equivalent(wealth)
        assert sure == pytest.approx(np.exp((1 - aversion) * 0.045), abs=0.003)
        assert crra.utility(sure) == pytest.approx(crra.utility(wealth).mean())
    assert Crra(aversion=2).risky_share(0.04, 0.2) == pytest.approx(0.5)


def test_the_world_keeps_the_contract():
    tatonne.check_world(Treasury(shocks="laplace", draws_per_step=3, vesting=[{"tokens": 5, "duration": 9}]), steps=5)


def test_the_base_case_is_reported_published_and_loaded_again(cli, open_report):
    found = cli("run", "treasury-control", "--json", "--out", "run")
    metrics = {name: value["mean"] for name, value in found.json["metrics"].items()}
    assert found.returncode == 0
    assert metrics["cost_mpc"] == pytest.approx(134.031645, abs=1e-4)
    assert 158 < metrics["cost_pid"] < 159.428
    assert metrics["extraction_mpc"] > 0.01 > metrics["extraction_income-clearing"]
    assert found.json["answer"].startswith(
        "The best controller is mpc: its cost of misses and effort is 134, against 159"
    )
    assert "by 3.5%, and within 36 months neither reserve runs out" in found.json["answer"]
    assert "The policy: mpc" in open_report("run/report.html").inner_text("body")

    assert cli("publish", "run").returncode == 0
    assert "| +0% | 1 | 0.659334 | 3.35241 | 0.008763 |" in Path("policy/policy.md").read_text()
    assert "between 0 and 6 million dollars" in Path("policy/policy.md").read_text()
    assert treasury.load_policy("policy/policy.json").model.tokens == 60
    assert cli("publish", "run", "--out", "policy").refused("exists already")
    assert cli("publish", "run", "--controller", "pdi").refused("'pid'")
    cli("publish", "run", "--controller", "pid", "--out", "pid")
    agents = [{"kind": "published", "file": "pid/policy.json", "name": "pid"}]
    again = tatonne.run({"world": {"kind": "treasury-study", "stake": 0}, "agents": agents, "steps": 36})
    assert again.metrics["cost_pid"].value == pytest.approx(metrics["cost_pid"], rel=1e-12)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"format": 1, "controller": {"kind": "os:system"}}', "own kinds"),
        ('{"format": 1, "controller": "os:system"}', "own kinds"),
        ('{"format": 3}', "newer"),
        ('{"format": 1, "controller": {"kind": "lqr", "gain": [1]}}', "shaped"),
        ('{"format": 1, "controller": {"kind": "ppo", "layers": [[1]]}}', "layers"),
        ('{"format": 1, "controller": {"kind": "mpc", "model": {"demand": "other.csv"}}}', "own kinds"),
        ("[1", "not a saved"),
    ],
)
def test_bad_policy_files(tmp_path, text, cause):
    (tmp_path / "p.json").write_text(text)
    with pytest.raises(InputError, match=cause):
        treasury.load_policy(tmp_path / "p.json")


@pytest.mark.parametrize(
    "learner",
    [
        treasury.Ppo(rounds=40),
        treasury.PolicyIteration(episodes=500),
        treasury.FittedValues(),
        treasury.LinearRule(rounds=20),
    ],
    ids=lambda learner: type(learner).__name__,
)
def test_learners_drive_the_treasury_and_survive_saving(learner):
    fitted = learner.fitted(Treasury(), 36)
    loaded = stored.loads(stored.dumps(fitted), treasury.Controller)
    assert json.loads(stored.dumps(loaded)) == json.loads(stored.dumps(fitted))
    assert "buy-back = income - a * L" in loaded.formula()
    assert 118.01 < monte_carlo(Treasury(), loaded, 36, 1)["cost"][0] < 300  # income clearing costs 3,547


def test_an_overshooting_pid_is_a_money_pump():
    world = Treasury(demand=100, target=1, dollars=50)
    calm, wild = (treasury.extraction(world, Pid(proportional=10, derivative=gain), 24, 2) for gain in (0, 60))
    assert calm.round_trip < 1e-9 < calm.gain
    assert wild.round_trip > 0.05


def test_the_cheapest_cover_is_found():
    needs = np.random.default_rng(0).exponential(size=(40, 2))
    covers = [d + 3 * t for d in needs[:, 0] for t in needs[:, 1] if (needs > [d, t]).any(1).sum() <= 5]
    assert cheapest_cover(needs, 3, 5) @ [1, 3] == pytest.approx(min(covers))


def test_sized_reserves_are_safe_and_tight():
    world, pid = Treasury(shocks="normal"), Pid(proportional=20)
    sizing = treasury.TreasurySizing(treasury=world, odds=0.05)
    result = tatonne.run(sizing, [pid], steps=36, seeds=5000)
    found = result.metrics
    needed = f"{found['dollars_pid'].value:.3g} million dollars and {found['tokens_pid'].value:.3g} million tokens"
    assert f"odds of running out within 36 steps below 5%, the treasury needs {needed} under pid" in result.answer

    def odds(share):
        sized = world.replace(dollars=share * found["dollars_pid"].value, tokens=share * found["tokens_pid"].value)
        return monte_carlo(sized, pid, 36, 20_000, seed=99)["exhausted"].mean()

    assert odds(1) < 0.05 < odds(0.93)


def test_the_game_over_a_horizon_meets_the_holders_conditions():
    result = tatonne.run("treasury-game")
    plan = result.tables["plan"]
    reluctance = 0.99 * plan["next_price"] - plan["next_price"].shift(fill_value=1) - plan["premium"]
    assert result.passed
    assert reluctance.min() > -1e-6
    assert (reluctance * plan["buy_back"]).abs().max() < 1e-5
    paid = 1000 * round(1000 * result.metrics["premium_paid"].value)
    assert f"in 12 of 12 months, and collect {paid:,} dollars in premiums" in result.answer


@pytest.mark.parametrize(
    ("settings", "steps", "cost"),
    [
        ({}, 12, 48.536429),
        ({"demand": {"level": 100, "growth": 0.04}, "target": {"level": 1, "growth": 0.03}}, 100, 1498356.4153),
    ],
)
def test_the_warm_search_finds_what_solving_every_flip_from_rest_does(settings, steps, cost):
    found, _ = treasury.TreasuryGame(treasury=Treasury(**settings)).solve(steps)
    assert found.cost == pytest.approx(cost, rel=1e-7)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({}, "27.5 million dollars"),
        ({"supply": 125e6}, "27.5 dollars"),
        ({"supply": 5, "quantities_in": "thousands"}, "27,520 dollars"),
        ({"quantities_in": "ones"}, "27.5 dollars"),
    ],
)
def test_money_is_spoken_in_the_treasurys_own_units(settings, words):
    assert Treasury(**settings).report_wording.money(27.52) == words


def test_one_controller_alone_gets_an_answer():
    result = tatonne.run(Treasury(tokens=1, step_length="week"), [Pid(proportional=20)], steps=12, seeds=1)
    assert result.answer.endswith("and within 12 weeks a reserve runs out.")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("treasury-sizing", "--seeds", 20), "59 or far more"),
        (("treasury-control", "--set", "world.chosen=mcp"), "'mpc'"),
        (("treasury-control", "--set", "world.treasury.vesting=[{tokens=1}]"), "needs a duration"),
        (("treasury-control", "--set", "world.treasury.demand=[1, -1]"), "above 0"),
        (("treasury-game", "--steps", 500), "at most 120"),
    ],
)
def test_bad_scenarios(cli, arguments, cause):
    assert cli("run", *arguments).refused(cause)


class PlainRule:
    def act(self, key, state, observation):
        tilt = 20 * (observation.price - observation.target)
        return [observation.income - tilt, observation.income / observation.price + tilt, 0], None


def test_every_driver_plays_the_same_paths():
    study, record = (
        treasury.TreasuryStudy(treasury=Treasury(shocks="normal", tokens=8), stake=0),
        tatonne.Record(seeds=2),
    )
    result = tatonne.run(study, [Pid(proportional=20), PlainRule()], steps=12, seeds=8, seed=5, record=record)
    np.testing.assert_allclose(result.samples("cost_pid"), result.samples("cost_PlainRule"), rtol=1e-6)
    assert f"a reserve runs out on {result.quote('exhausted_pid')} of 8 paths" in result.answer
    assert 0 < result.tables["exhaustion"]["exhausted"][-1] == result.metrics["exhausted_pid"].value < 1


@pytest.mark.parametrize("controller", [treasury.Mpc(), treasury.Lqr()])
def test_units_do_not_matter(controller):
    demand, target = {"level": 5e7, "growth": 0.02, "season": 0.08}, {"level": 0.002, "growth": 0.01}
    raw = Treasury(supply=2.5e10, dollars=2.5e6, tokens=3.75e9, demand=demand, target=target)
    costs = [monte_carlo(world, controller, 36, 1)["cost"][0] for world in (raw, Treasury(tokens=15))]
    assert costs[0] == pytest.approx(costs[1] * 5e5**2, rel=1e-6)


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        (
            "treasury-control",
            {
                "world.stake": 0,
                "world.treasury.tokens": 5,
                "agents": [
                    {"kind": "income-clearing", "name": "pid"},
                    {"kind": "pid", "name": "mpc", "proportional": -20},
                ],
            },
        ),
        (
            "treasury-noisy",
            {
                "world.stake": 0,
                "seeds": 16,
                "agents": [
                    {"kind": "pid", "name": name, "proportional": gain}
                    for name, gain in (("mpc", 20), ("pid", 20), ("linear-rule", 0))
                ],
            },
        ),
        ("treasury-sizing", {"world.odds": 0.005, "seeds": 4000, "agents": [{"kind": "pid", "proportional": 20}]}),
        ("treasury-game", {"world.discount": 0.971, "steps": 1}),
    ],
)
def test_every_bundled_check_can_fail(name, changes):
    assert {check.verdict for check in tatonne.run(name, set=changes).checks} == {"fail"}


def test_a_scenario_swaps_in_its_own_treasury_and_a_common_learner(cli):
    Path("taxed.py").write_text(
        "from tatonne.treasury import Treasury\n"
        "class Taxed(Treasury):\n"
        "    levy: float = 0.0\n"
        "    def move(self, books, control, terms):\n"
        "        return super().move(books, control, terms._replace(income=terms.income - self.levy))\n"
    )
    agents = [{"kind": "pid", "proportional": 20}, "fixed"]
    study = {"world": {"kind": "treasury-study", "treasury": {"kind": "taxed:Taxed"}}, "agents": agents, "steps": 3}
    free, taxed = (tatonne.run(study, seeds=2, set={"world.treasury.levy": levy}).metrics for levy in (0, 0.1))
    assert free["value_pid"].value - taxed["value_pid"].value == pytest.approx(0.3)
    assert free["cost_fixed"].value > free["cost_pid"].value
    assert cli("run", "treasury-control", "--set", "world.treasury.kind=auction").refused("a subclass of Treasury")
