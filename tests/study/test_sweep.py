import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path

import polars as pl
import pytest
from distributed import Client, LocalCluster
from polars.testing import assert_frame_equal

import tatonne
from tatonne import InputError
from tatonne.engine import compiled
from tatonne.study import workers
from tatonne.study.deciding import deciding_pair, where_it_passes
from tatonne.study.mapping import maps
from tatonne.study.ranges import axes_of, parse_vary, settings_of

# One fixed price against a cliff: the take is price / budget below the budget, and 0 from there on.
MARKET = {
    "steps": 5,
    "seeds": 64,
    "world": {"kind": "query-market", "budget": 4},
    "agents": [{"kind": "fixed-log-normal", "price": 1, "spread": 1e-4}],
    "checks": [{"name": "it sells", "metric": "dropped", "at_most": 0.5}],
}
GRID = {"agents.price": [1.0, 2.0, 3.0], "world.budget": {"low": 1.5, "high": 4.5, "points": 4}}


def test_values_can_be_written_in_several_ways():
    written = dict(map(parse_vary, ["a=1e-6:1e-4:3:log", "b=cheapest,prop,2", "c=[[1, 2], [3]]"]))
    assert [axis.grid for axis in axes_of(written).values()] == [
        [1e-6, 1e-5, 1e-4],
        ["cheapest", "prop", 2],
        [[1, 2], [3]],
    ]
    assert settings_of(axes_of({"a": [1, 2], "b": {"c": [3, 4]}}), paired=True) == [
        {"a": 1, "b.c": 3},
        {"a": 2, "b.c": 4},
    ]
    draws = settings_of(axes_of({"a": {"low": 0, "high": 10}}), random=10)
    assert sorted(int(setting["a"]) for setting in draws) == list(range(10))


def test_a_grid_gives_the_known_answers_from_one_compilation():
    before = compiled.compile_batch.cache_info().misses
    result = tatonne.sweep(MARKET, GRID)
    assert compiled.compile_batch.cache_info().misses <= before + 1
    assert len(result.tables["sweep"]) == 12
    for row in result.tables["sweep"].iter_rows(named=True):
        ratio = row["agents.price"] / row["world.budget"]
        assert row["take"] == pytest.approx(ratio * (ratio < 1), abs=1e-3)
        assert row["check: it sells"] == ("pass" if ratio < 1 else "fail")
    assert_frame_equal(result.tables["sweep"], tatonne.sweep(MARKET, GRID, workers=1).tables["sweep"], check_exact=True)


def maps_of(result):
    return {panel.title: panel for panel in result.panels}


def test_the_deciding_field_is_named_and_mapped_wherever_it_stands():
    idle = {"agents.spread": [1e-4, 2e-4], "world.seconds": [100.0, 200.0]}
    result = tatonne.sweep(MARKET, idle | {"agents.price": [1.0, 2.0, 5.0, 6.0]})
    assert result.answer == (
        "“it sells” passes at 8 of 16 settings, and agents.price decides it: it passes only where that is 2 or less."
    )
    verdicts = maps_of(result)["it sells"]
    assert verdicts.x == "agents.price" and not verdicts.percent
    assert set(result.figure("it sells").data[0].text) == {"pass", "fail"}
    shares = result.tables[maps_of(result)["Which fields matter"].table].row(0, named=True)
    assert (shares["agents.price"], shares["agents.spread"]) == (1, 0)


def test_cells_whose_settings_disagree_show_the_share_that_pass():
    table = pl.DataFrame(product((0, 1), repeat=3), ["a", "b", "c"], orient="row")
    passes = pl.sum_horizontal("a", "b", "c") >= 2
    table = table.with_columns(pl.when(passes).then(pl.lit("pass")).otherwise(pl.lit("fail")).alias("check: most"))
    drawn = maps(table, axes_of(dict.fromkeys("abc", (0, 1))), {})
    result = tatonne.Result({"metrics": pl.DataFrame({"x": [0]}), **drawn.tables}, panels=tuple(drawn.panels))
    assert sorted(result.figure("most").data[0].text) == ["0%", "100%", "50%", "50%"]


def test_a_flaw_is_not_mapped_in_green():
    flaw = {"name": "nothing sells", "metric": "dropped", "at_least": 0.5, "flaw": True}
    (cells,) = tatonne.sweep(MARKET | {"checks": [flaw]}, GRID).figure("nothing sells").data
    assert set(cells.text) == {"found", "not found"}


def test_two_fields_that_decide_only_together_are_found():
    table = pl.DataFrame(product((0, 1), repeat=4), ["a", "b", "c", "d"], orient="row")
    table = table.with_columns(differ=(pl.col("b") != pl.col("d")).cast(pl.Float64))
    assert set(deciding_pair(table, "abcd", "differ")) == {"b", "d"}
    verdicts = table.with_columns(verdict=pl.col("differ").replace_strict({0.0: "fail", 1.0: "pass"}))
    assert where_it_passes(verdicts, "abcd", "x").endswith("No field decides it alone.")


def test_a_metric_that_is_not_checked_can_be_plotted(cli):
    result = tatonne.sweep(MARKET, GRID, plot="take")
    assert "take" in maps_of(result) and "at agents.price = 3 and world.budget = 3.5" in result.answer
    assert cli("sweep", "fair-gateway", "--vary", "world.budget=1,2", "--plot", "taek").refused("taek", "'take'")


def test_a_failed_setting_is_reported_and_spoils_no_other(cli, open_report):
    finished = cli(
        "sweep", "fair-gateway", "--seeds", 32, "--vary", "world.budget=-1,5e-5,6e-5", "--vary", "agents.cost=0"
    )
    table = tatonne.load("runs/fair-gateway-sweep").tables["sweep"]
    assert finished.returncode == 1 and table["take"].is_null().to_list() == [True, False, False]
    assert "world.budget" in table["error"][0] and Path("runs/fair-gateway-sweep/sweep.csv").exists()
    assert [path.name for path in Path("runs").iterdir()] == ["fair-gateway-sweep"]
    assert "Settings that failed" in open_report("runs/fair-gateway-sweep/report.html").inner_text("body")


def test_an_interrupted_sweep_carries_on_and_repeats_nothing(tmp_path, monkeypatch):
    evaluate, seen = workers.evaluate, []

    def fragile(written, settings):
        if len(seen) == 8 and not resumed:
            raise KeyboardInterrupt
        seen.extend(map(repr, settings))
        return evaluate(written, settings)

    monkeypatch.setattr(workers, "evaluate", fragile)
    resumed = False
    with pytest.raises(KeyboardInterrupt):
        tatonne.sweep(MARKET, GRID, workers=1, resume_in=tmp_path)
    resumed = True
    table = tatonne.sweep(MARKET, GRID, workers=1, resume_in=tmp_path).tables["sweep"]
    assert len(seen) == len(set(seen)) == 12
    assert_frame_equal(table, tatonne.sweep(MARKET, GRID).tables["sweep"], check_exact=True)


AGENT = """
import far_rates
import tatonne

class Far(tatonne.Agent):
    price: float

    def act(self, key, state, window):
        return self.price * far_rates.SCALE, ()
"""
MODEL = """
import random

initial_state, params = {"x": 0.0}, {"a": [1]}
state_update_blocks = [{"variables": {"x": lambda p, n, h, s, _: ("x", s["x"] + p["a"] * random.random())}}]
"""


def test_a_cluster_with_no_shared_disk_gives_the_same_table_though_a_worker_dies(tmp_path, monkeypatch):
    (tmp_path / "far_agent.py").write_text(AGENT)
    (tmp_path / "far_rates.py").write_text("SCALE = 1.00")
    scenario = tmp_path / "far.toml"
    scenario.write_text(
        'steps = 5\nseeds = 64\nworld = "query-market"\nagents = [{ kind = "far_agent:Far", price = 1 }]'
    )
    grid = {"agents.price": {"low": 1e-7, "high": 3e-6, "points": 40}}
    (tmp_path / "far_model.py").write_text(MODEL)
    plain = tmp_path / "model.toml"
    plain.write_text('steps = 2\nseeds = 2\n[world]\nkind = "cadcad"\nmodel = "far_model"')
    study = partial(tatonne.sensitivity, plain, "x_end", {"world.params.a": (0, 1)}, samples=16)
    at_home = study().metrics  # before a scheduler shares this process, and its generator

    def sizing_moves_the_global_generator():
        import random

        from dask.sizeof import sizeof

        before = random.getstate()
        sizeof(list(range(100)))
        return random.getstate() != before

    assert sizing_moves_the_global_generator()
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as cluster, Client(cluster) as client:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, "--no-nanny"]
        command += ["--no-dashboard", "--nthreads", "1", "--host", "127.0.0.1"]
        processes = [subprocess.Popen(command, cwd="/", stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            client.wait_for_workers(2, timeout=120)
            with ThreadPoolExecutor(1) as pool:
                sweeping = pool.submit(tatonne.sweep, scenario, grid, cluster=cluster.scheduler_address)
                while not sweeping.done() and sum(map(len, client.processing().values())) < 5:
                    time.sleep(0.05)
                processes[0].kill()
                remote = sweeping.result(timeout=200)
            local = tatonne.sweep(scenario, grid)

            assert study(cluster=cluster.scheduler_address).metrics == at_home
            assert not any(client.run(sizing_moves_the_global_generator).values())

            # The worker that is left has the first edition of both modules.
            (tmp_path / "far_rates.py").write_text("SCALE = 0.25")
            edited = tatonne.sweep(scenario, {"agents.price": [1e-6]}, cluster=cluster.scheduler_address)
            assert edited.tables["sweep"]["take"][0] == pytest.approx(0.125)
            versions = workers._versions()
            monkeypatch.setattr(workers, "_versions", lambda: versions | {"jax": "0.1"})
            with pytest.raises(InputError, match="a worker has jax"):
                tatonne.sweep(scenario, {"agents.price": [1e-6]}, cluster=cluster.scheduler_address)
        finally:
            for process in processes:
                process.kill()
    assert remote.passed
    assert_frame_equal(remote.tables["sweep"], local.tables["sweep"], check_exact=True)


def test_an_unreachable_cluster_is_named(monkeypatch):
    monkeypatch.setattr(workers, "_PATIENCE", 0.3)
    with pytest.raises(InputError, match="no Dask scheduler"):
        tatonne.sweep(MARKET, GRID, cluster="tcp://127.0.0.1:1")
    with pytest.raises(InputError, match="certificates"):
        tatonne.sweep(MARKET, GRID, cluster="tls://127.0.0.1:1")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "nothing to vary"),
        (["--vary", "world.bugdet=1,2"], "Did you mean 'budget'"),
        (["--vary", "world.budget=2:1:5"], "is empty"),
        (["--vary", "world.budget=[]"], "empty range"),
        (["--vary", "world.budget=1:2:2000", "--vary", "world.seconds=1:2:2000"], "4,000,000 settings"),
        (["--vary", "world.budget=1,2", "--vary", "world.seconds=1,2,3", "--paired"], "as many values"),
    ],
)
def test_a_bad_sweep_gets_one_message(cli, arguments, cause):
    assert cli("sweep", "fair-gateway", *arguments).refused(cause)


def test_a_world_that_runs_itself_can_be_swept():
    table = tatonne.sweep("airline-duopoly", {"seeds": [2, 3]}).tables["sweep"]
    assert table["error"].count() == 0 and table["revenue_a"].min() > 0
