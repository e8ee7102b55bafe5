"""A result always comes from the code as it is now."""

import sys
from pathlib import Path

import jax
import pytest

import tatonne
from tatonne import Agent
from tatonne.engine import compiled

PRICE, TABLE = 0.1, {"prices": [0.1]}


def helper():
    return 0.1


@jax.jit
def compiled_helper(x):
    return x * PRICE


def take(agent):
    world = {"kind": "query-market", "budget": 1}
    return round(tatonne.run({"world": world, "agents": [agent]}, steps=2, seeds=1).metrics["take"].value, 4)


class Reader(Agent):
    def act(self, key, state, window):
        return compiled_helper(window.seconds / 60) + helper() + TABLE["prices"][0], ()


def test_a_changed_global_or_helper_takes_effect_and_unchanged_code_compiles_nothing(monkeypatch):
    here = globals()
    assert take(Reader()) == 0.3
    before = compiled.compile_batch.cache_info()
    assert take(Reader()) == 0.3 and compiled.compile_batch.cache_info().hits > before.hits
    monkeypatch.setitem(here, "PRICE", 0.2)
    assert take(Reader()) == 0.4
    monkeypatch.setitem(here, "helper", lambda: 0.2)
    TABLE["prices"][0] = 0.25
    assert take(Reader()) == 0.65
    assert tatonne.Pricer(agent=Reader()).propose() == pytest.approx(0.65)
    TABLE["prices"][0] = 0.1
    assert tatonne.Pricer(agent=Reader()).propose() == pytest.approx(0.5)


PARTS = """
import tatonne

class Mine(tatonne.Agent):
    scale: float = 1

    def act(self, key, state, window):
        import my_rates
        return self.scale * my_rates.PRICE, ()
"""
SCENARIO = 'steps = 2\nseeds = 2\nworld = { kind = "query-market", budget = 1 }\nagents = ["my_parts:Mine"]\n'


def project(folder, price):
    folder.mkdir(exist_ok=True)
    (folder / "my_parts.py").write_text(PARTS)
    (folder / "my_rates.py").write_text(f"PRICE = {price}\n")
    (folder / "mine.toml").write_text(SCENARIO)
    return folder / "mine.toml"


def test_each_folder_has_its_own_modules_and_an_edit_to_a_second_module_counts(tmp_path):
    takes = [
        tatonne.run(project(tmp_path / folder, price)).metrics["take"].value
        for folder, price in (("a", 0.1), ("b", 0.2), ("b", 0.3))
    ]
    assert takes == pytest.approx([0.1, 0.2, 0.3])
    sys.modules["my_rates"].PRICE = 0.4
    assert tatonne.run(tmp_path / "b" / "mine.toml").metrics["take"].value == pytest.approx(0.4)


def test_a_resumed_sweep_keeps_no_row_from_before_an_edit(tmp_path):
    for price in (0.4, 0.1):
        result = tatonne.sweep(project(tmp_path, price), {"agents.scale": [1.0, 2.0]}, resume_in=tmp_path / "saved")
        assert result.tables["sweep"]["take"].to_list() == pytest.approx([price, 2 * price])


def test_the_scenario_that_design_writes_finds_the_users_modules(cli, tmp_path):
    scenario = project(tmp_path / "project", 0.1)
    search = "--vary", "agents.scale=1:5", "--maximise", "take", "--candidates", 4
    cli("design", scenario, *search, "--set", "training.exploitability=false", "--out", "found")
    project(tmp_path / "other", 0.9)
    tatonne.run("other/mine.toml")
    assert 0.1 < tatonne.run(Path("found/scenario.toml")).metrics["take"].value <= 0.5001


def test_a_fault_in_a_module_is_named_by_its_line(cli, tmp_path):
    (project(tmp_path, 0.1).parent / "my_parts.py").write_text("x = 1\ny = 1 / 0\n")
    assert cli("run", "mine.toml").refused("my_parts.py, line 2", "ZeroDivisionError")
