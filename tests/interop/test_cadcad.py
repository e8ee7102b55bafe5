"""`cadcad_rows.json` is cadCAD 0.5.3's own output, which `benchmarks.token_models` checks."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import pytest

import tatonne
from benchmarks.peers import cadcad_models
from benchmarks.peers.cadcad_models import MODELS, SIR, STAKING
from tatonne.interop import CadcadWorld

RECORDED = json.loads(Path(__file__).with_name("cadcad_rows.json").read_text())


def of_library(library, **attributes):
    """An object with the attributes that the library's own has."""
    return type("Object", (SimpleNamespace,), {"__module__": library})(**attributes)


@pytest.mark.parametrize("name", MODELS)
def test_rows_are_cadcads(name):
    for subset, rows in enumerate(RECORDED[name]):
        assert CadcadWorld(**MODELS[name], subset=subset).rows(12) == rows


def test_a_run_summarises_those_rows_and_compares_the_subsets(tmp_path):
    world = CadcadWorld(**STAKING | {"params": STAKING["params"] | {"unused": [None]}})
    result = tatonne.run(world, steps=12, seeds=3, record=tatonne.Record(points=4), out=tmp_path / "run")
    assert result.cases == ["subset 0", "subset 1"]
    for case, rows in zip(result.cases, RECORDED["staking"], strict=True):
        averages = [row["average"] for row in rows[3::3]]
        found = [result.samples(f"average{ending}", case)[0] for ending in ("", "_end", "_min", "_max")]
        assert found == pytest.approx([sum(averages) / 12, averages[-1], min(averages), max(averages)])
        assert result.samples("stakers_count_end", case)[0] == len(rows[-1]["stakers"])
        assert len(set(result.samples("price_end", case))) == 3
    assert not [name for name in result.tables["series"].columns if ":" in name or name == "phase"]
    tatonne.check_world(CadcadWorld(**STAKING, subset=0), [])


def test_the_libraries_own_objects_are_models():
    @dataclass(frozen=True)
    class Parameters:
        rate: float = 2.0

    def double(params, substep, history, state, signals):
        state["log"].append(1)
        return "size", params.rate * state["size"]

    blocks = [{"policies": {}, "variables": {"size": double}}]
    model = of_library("radcad", initial_state={"size": 1, "log": []}, state_update_blocks=blocks, params=Parameters())
    last = CadcadWorld(model=of_library("radcad", model=model), params={"rate": 3}).rows(2)[-1]
    assert (last["size"], last["log"]) == (9, [])  # radCAD gives each call a copy

    shared = {"simulation_id": 0, "env_processes": {}, "policy_ops": [lambda a, b: a + b], "exogenous_states": {}}
    shared |= {"initial_state": STAKING["initial_state"], "partial_state_update_blocks": STAKING["state_update_blocks"]}
    subsets = [{"subset_id": n, "M": {"rate": rate, "stakes": [1, 2, 5]}} for n, rate in enumerate((0.5, 2.0))]
    experiment = of_library("cadCAD", configs=[SimpleNamespace(sim_config=each, **shared) for each in subsets])
    assert CadcadWorld(model={"exp": experiment}, subset=1).rows(12) == RECORDED["staking"][1]


def test_a_scenario_gets_sweeps_calibration_and_design(cli):
    shutil.copy(cadcad_models.__file__, "old.py")
    Path("old.toml").write_text('steps = 60\nseeds = 1\n[world]\nkind = "cadcad"\nmodel = "old:SIR"\n')
    assert cli("sweep", "old.toml", "--vary", "world.params.beta=0.05,0.3", "--out", "swept").returncode == 0
    assert tatonne.load("swept").tables["sweep"]["infected_max"].round(2).to_list() == [0.01, 0.32]

    rows = CadcadWorld(**SIR | {"params": {"beta": 0.42, "gamma": 0.1}}).rows(60)[1:]
    Path("cases.csv").write_text("step,infected\n" + "".join(f"{r['timestep']},{r['infected']}\n" for r in rows))
    cli("calibrate", "old.toml", "cases.csv", "--vary", "world.params.beta=0.1:1", "--out", "fit")
    again = cli("run", "fit/scenario.toml", "--json").json["metrics"]
    assert again["infected_end"]["mean"] == pytest.approx(rows[-1]["infected"], rel=1e-4)
    cli("design", "old.toml", "--vary", "world.params.gamma=0.1,0.2", "--minimise", "infected_max", "--out", "best")
    assert tatonne.load("best").scenario["world"]["params"] == {"gamma": 0.2}
    assert cli("run", "old.toml", "--set", "world.params.bta=1").refused("'bta'", "Did you mean 'beta'")
    assert cli("run", "old.toml", "--set", "world.model=old").refused("no initial_state")
    assert cli("run", "old.toml", "--set", "world.params.beta=[]").refused("empty list")
    assert cli("run", "old.toml", "--set", "world.params.beta=high").refused("old.py, line", "step 1 of run 1")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"world.params.bta": 1}, "Did you mean 'beta'"),
        ({"world.subset": 1}, "the parameters have 1"),
        ({"world.state_update_blocks": [{"variables": {"x": len}}]}, "variables.x should be a function of"),
        ({"world.state_update_blocks": [{"variables": {"x": lambda *_: 1.0}}]}, r"returns \(name, value\)"),
    ],
)
def test_mistakes_get_one_message(changes, message):
    with pytest.raises(tatonne.InputError, match=message):
        tatonne.run(CadcadWorld(**SIR), steps=2, seeds=1, set=changes)
    with pytest.raises(tatonne.InputError, match=message):
        tatonne.run({"world": {"kind": "cadcad", **SIR}}, steps=2, seeds=1, set=changes)


def test_the_answer_speaks_first_of_what_moved_and_every_metric_has_a_label():
    def grow(params, substep, history, state, signals):
        return "token_price", 2 * state["token_price"]

    blocks = [{"policies": {}, "variables": {"token_price": grow}}]
    world = CadcadWorld(initial_state={"supply": 5, "token_price": 1}, state_update_blocks=blocks)
    result = tatonne.run(world, steps=3, seeds=2)
    assert result.answer == (
        "The model made 2 runs of 3 steps. Token price ends at 8, and ranges from 2 to 8 in an average run. "
        "Supply stays at about 5."
    )
    assert result.meanings["token_price_min"].label == "lowest token price"
    assert result.meanings.keys() == set(result.metric_names)
