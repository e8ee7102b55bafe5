import pytest

import tatonne
from tatonne.scenario.reading import read

# Against linear demand the take is y(1 − y), which peaks at y = 0.5, and y of the queries are dropped.
LINEAR = {
    "steps": 300,
    "seeds": 4,
    "world": {"kind": "query-market", "budget": 1, "demand": "linear", "traffic": 10},
    "agents": [{"kind": "fixed-price", "price": 0.1}],
    "checks": [{"name": "most are served", "metric": "dropped", "at_most": 0.3}],
}
PRICES = {"agents.price": {"low": 0.01, "high": 0.99}}


def test_design_finds_the_constrained_optimum_and_confirms_it_on_new_seeds(tmp_path, open_report):
    result = tatonne.design(LINEAR, PRICES, maximise="take", candidates=128)
    assert result.passed and result.samples("seed").min() == 4
    assert result.scenario["agents"][0]["price"] == pytest.approx(0.3, abs=0.01)
    # A responder can earn 0.25 in place of 0.21, or of 0.09.
    assert result.metrics["exploitability"].value == pytest.approx(0.04 / 0.21, abs=0.03)
    assert result.metrics_of("as written")["exploitability"].value == pytest.approx(0.16 / 0.09, abs=0.08)
    page = open_report(tatonne.save(result, tmp_path / "run"))
    assert page.inner_text("#answer").startswith("The best design found is agents.price = 0.29")
    objective, checked = (result.meanings[name].label for name in ("take", "dropped"))
    for across in ("agents.price", checked):
        assert f"{objective} against {across}" in page.inner_text("body").lower()


def test_design_says_when_the_checks_conflict():
    checks = [*LINEAR["checks"], {"name": "a high take", "metric": "take", "at_least": 0.24}]
    result = tatonne.design(LINEAR | {"checks": checks}, PRICES, maximise="take", candidates=32)
    assert not result.passed and "No candidate passed" in result.answer


def test_stress_finds_the_bandits_lock_out_by_itself(cli, open_report):
    finished = cli("design", "fixed-budget", "--stress", "--seeds", 8, "--candidates", 64, "--json")
    assert finished.returncode == 1 and finished.json["metrics"]["revenue_share"]["mean"] < 0.01
    plan = read("runs/fixed-budget-stress/scenario.toml").cases[0].plan
    assert plan.world.budget.level < plan.agents[0].agent.start_price
    assert plan.world.traffic.level == 1
    assert "fail" in open_report("runs/fixed-budget-stress/report.html").locator(".heatmap-label").all_text_contents()


def test_design_needs_an_objective_that_exists(cli):
    assert cli("design", "fair-gateway", "--vary", "world.budget=1:2").refused("--maximise")
    assert cli("design", "better-gateway", "--maximise", "surplus").refused("buyer_surplus")
