import signal
import subprocess
import sys
import time
from pathlib import Path

import polars as pl

import tatonne
from tatonne.cli.terminal import print_result

MY_AGENT = """
class Steady:
    def __init__(self, price):
        self.price = price

    def act(self, key, state, window):
        return self.price, None
"""
MY_SCENARIO = """
steps = 10
seeds = 2
world = { kind = "query-market", budget = 4 }
agents = [{ kind = "steady_agent:Steady", price = 1 }]
"""


def test_a_newcomer_lists_copies_runs_and_compares(cli):
    assert "fair-gateway" in cli("list").stdout
    assert cli("init", "fair-gateway").returncode == 0
    assert cli("init", "fair-gateway").refused("exists already")

    fair = cli("run", "fair-gateway.toml", "--json")
    assert fair.returncode == 0
    assert 0.64 < fair.json["metrics"]["take"]["low"] < fair.json["metrics"]["take"]["high"] < 0.66
    assert set(fair.json["seconds"]) == {"compile", "run"}
    assert cli("run", "fair-gateway", "--json").json["metrics"] == fair.json["metrics"]
    names = {path.name for path in Path("runs/fair-gateway").iterdir()}
    assert names >= {"manifest.json", "summary.json", "metrics.parquet", "series.parquet", "report.html"}

    race = cli("run", "fair-gateway", "--set", "world.router.kind=cheapest", "--out", "race")
    assert race.returncode == 1
    assert "FAIL no race to the bottom" in race.stdout
    assert cli("run", "fair-gateway", "--out", "race").refused("--force")
    assert cli("report", "race", "runs/fair-gateway").returncode == 0
    assert "Side by side" in Path("comparison.html").read_text()
    assert cli("report", "runs").refused("not a run folder")


def test_the_terminal_cuts_no_name_and_keeps_the_checked_metric_among_many(capsys):
    names = [f"a_long_name_that_differs_only_at_its_very_end_{'x' * 40}{n}" for n in range(40)]
    result = tatonne.Result({"metrics": pl.DataFrame(dict.fromkeys(names, 1.0))})
    print_result(result.checked([tatonne.Check(name="last", metric=names[-1], at_least=2)]))
    printed = capsys.readouterr().out
    assert [line.split()[0] for line in printed.splitlines() if line.startswith(" a_long")] == [*names[:29], names[-1]]
    assert "10 more metrics" in printed


def test_a_path_that_the_system_refuses_gets_one_message(cli):
    assert cli("run", "x" * 5000).refused("too long")


def test_a_plain_python_agent_beside_its_scenario_runs(cli):
    Path("mine").mkdir()
    Path("mine/steady_agent.py").write_text(MY_AGENT)
    Path("mine/market.toml").write_bytes(b"\xef\xbb\xbf" + MY_SCENARIO.replace("\n", "\r\n").encode())
    assert cli("run", "mine/market.toml", "--json").json["metrics"]["take"]["mean"] == 0.25
    assert tatonne.load("runs/market").scenario["agents"] == [{"kind": "steady_agent:Steady", "price": 1, "count": 1}]


def test_ctrl_c_stops_a_long_run_quickly_and_leaves_nothing(tmp_path):
    command = [sys.executable, "-m", "tatonne", "run", "fair-gateway", "--steps", "50000000"]
    # A shell's background job inherits an ignored SIGINT; a handler, unlike that, is not passed on.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True)
    signal.signal(signal.SIGINT, inherited)
    try:
        time.sleep(6)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=60)[1]
    finally:
        process.kill()
    assert process.returncode == 130
    assert list(tmp_path.iterdir()) == []
