"""Studies and comparisons claim no more than their seeds show."""

from pathlib import Path

import tatonne

CASES = Path(__file__).parent / "cases"


def test_sixteen_seeds_do_not_prove_one_in_a_thousand(cli):
    finished = cli("run", CASES / "rare-event.toml")
    assert finished.returncode == 1 and "INCONCLUSIVE" in finished.stdout and "seeds would settle it" in finished.stdout


def test_one_seed_proves_nothing_by_any_statistic():
    assert [check.verdict for check in tatonne.run(CASES / "one-seed.toml").checks] == ["inconclusive"] * 3


def test_checks_that_share_a_name_hide_no_failure(cli):
    finished = cli("sweep", CASES / "same-check-name.toml", "--vary", "agents.0.price=2e-7,1e-6")
    assert "“healthy” fails at every setting" in finished.stdout


def test_stress_reports_where_a_metric_is_undefined_and_tries_every_candidate():
    vary = {"world.budget": {"low": 1e-7, "high": 1e-5, "log": True}}
    result = tatonne.stress(CASES / "undefined-metric.toml", vary, candidates=48)
    assert not result.passed and "revenue_split.a is undefined here" in result.answer
    assert "48 cases were tried" in result.answer and "with world.budget from 1e-07 to" in result.answer


def test_stress_does_not_call_an_inconclusive_case_broken():
    scenario = {
        "steps": 3,
        "world": {"kind": "query-market", "budget": 1e3},
        "agents": [{"kind": "fixed-log-normal", "price": 1, "spread": 0.3}],
        "checks": [{"name": "near", "metric": "ask_end", "at_least": 1.046e-3}],
    }
    result = tatonne.stress(scenario, {"world.seconds": [1.0, 2.0]}, candidates=2, seeds=4)
    assert result.checks[0].verdict == "inconclusive" and "may break" in result.answer


def test_a_comparison_lists_what_differs(cli, open_report):
    for name in ("race-to-the-bottom", "fair-gateway"):
        cli("run", name, "--seeds", 4, "--steps", 5)
    finished = cli("report", "runs/race-to-the-bottom", "runs/fair-gateway")
    assert "world.budget.level differs: 2e-06 | 5e-05" in finished.stdout
    listed = open_report("runs/comparison.html").inner_text("#differences")
    assert "world.budget.level" in listed and "world.router.kind" in listed and "fee_floor" not in listed


def test_the_demo_changes_only_the_gateway(cli):
    assert cli("run", "two-gateways").returncode == 0
    assert "All other settings are the same" in Path("runs/two-gateways/report.html").read_text()
