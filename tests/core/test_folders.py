import json
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import tatonne
from tatonne import Check, InputError, Result
from tatonne.cli import output

RESULT = Result({"metrics": pl.DataFrame({"seed": [0], "x": [1.0]})}, "One").checked(
    [Check(name="c", metric="x", at_least=0)]
)


def test_a_run_folder_loads_as_it_was_saved(tmp_path):
    tatonne.save(RESULT, tmp_path / "run")
    loaded = tatonne.load(tmp_path / "run")
    assert (loaded.title, loaded.checks, loaded.summary()) == (RESULT.title, RESULT.checks, RESULT.summary())


def test_a_format_1_folder_opens_and_draws(tmp_path):
    stored = Path(__file__).parents[1] / "formats" / "run-1"
    assert tatonne.load(stored).metrics["take"].value == pytest.approx(0.48, abs=0.02)
    assert "Each seller" in tatonne.write_report([stored], tmp_path / "report.html").read_text()


def test_nothing_is_replaced_unasked_and_other_folders_never(tmp_path):
    tatonne.save(RESULT, tmp_path / "run")
    with pytest.raises(InputError, match="--force"):
        tatonne.save(RESULT, tmp_path / "run")
    tatonne.save(RESULT, tmp_path / "run", overwrite=True)
    with pytest.raises(InputError, match="not a run folder"):
        tatonne.save(RESULT, tmp_path, overwrite=True)
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


def test_an_interrupted_save_keeps_the_old_run_and_leaves_no_draft(tmp_path, monkeypatch):
    tatonne.save(RESULT, tmp_path / "run")

    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(pl.DataFrame, "write_parquet", interrupt)
    with pytest.raises(KeyboardInterrupt):
        tatonne.save(RESULT, tmp_path / "run", overwrite=True)
    assert [path.name for path in tmp_path.iterdir()] == ["run"]
    assert tatonne.load(tmp_path / "run").title == "One"


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"format": 99}, "Upgrade"), ({"tables": ["../x"]}, "tables"), ({"tables": ["gone"]}, "damaged")],
)
def test_a_damaged_or_newer_folder_is_refused(tmp_path, change, cause):
    manifest = tatonne.save(RESULT, tmp_path / "run").with_name("manifest.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    with pytest.raises(InputError, match=cause):
        tatonne.load(tmp_path / "run")


def test_importing_loads_no_compiler_and_changes_no_setting():
    code = """
import sys, tatonne.cli.app as app, tatonne
app._group(app.commands)
assert not {"jax", "numba", "polars", "pydantic"} & set(sys.modules)
import jax
before = dict(jax.config.values)
tatonne.Pricer, tatonne.run, tatonne.pricing.QueryMarket
assert all(jax.config.values[name] == value for name, value in before.items())
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_force_replaces_only_what_tatonne_wrote(tmp_path, monkeypatch):
    folder = tmp_path / "run"
    tatonne.save(
        RESULT.with_panels(old=pl.DataFrame({"a": [1]})), folder, files={"a.csv": "1", "b.csv": "1", "c.csv": "1"}
    )
    (folder / "notes").mkdir()
    for name in ("notes/mine.txt", "b.csv", "c.csv", "d.csv"):
        (folder / name).write_text("mine")
    monkeypatch.chdir(folder / "notes")
    tatonne.save(RESULT, "..", overwrite=True, files={"c.csv": "2", "d.csv": "2"})
    assert Path("mine.txt").read_text() == "mine" and list(tatonne.load(folder).tables) == ["metrics"]
    texts = {path.name: path.read_text() for path in folder.glob("*.csv")}
    assert texts == {"b.csv": "mine", "c.csv": "2", "c-kept.csv": "mine", "d.csv": "2", "d-kept.csv": "mine"}
    assert not (folder / "old.parquet").exists()


SCENARIO = 'steps = 2\nseeds = 1\nworld = "query-market"\nagents = [{ kind = "fixed-price", price = 1e-6 }]'


def test_force_keeps_the_commands_own_input_and_users_files_in_a_format_1_folder(cli):
    tatonne.save(RESULT, "found", files={"scenario.toml": SCENARIO})
    assert cli("run", "found/scenario.toml", "--out", "found", "--force").returncode == 0
    assert Path("found/scenario.toml").read_text() == SCENARIO
    old = shutil.copytree(Path(__file__).parents[1] / "formats" / "run-1", Path("old"))
    (old / "mine.parquet").write_text("mine")
    tatonne.save(RESULT, old, overwrite=True)
    assert sorted(path.name for path in old.glob("*.parquet")) == ["metrics.parquet", "mine.parquet"]


def test_another_programs_folder_is_never_taken_for_a_run(tmp_path):
    for name in ("manifest.json", "summary.json"):
        (tmp_path / name).write_text("{}")
    with pytest.raises(InputError, match="not a run folder"):
        tatonne.save(RESULT, tmp_path, overwrite=True)


def test_two_runs_at_once_both_keep_their_work(cli, capsys):
    first, second = (output.run_folder(None, "same", False) for _ in range(2))
    assert first != second
    reports = [output.keep(RESULT, first, False, {}) for _ in range(2)]
    assert len({report.parent for report in reports} | {second}) == 3 and all(map(Path.exists, reports))
    assert "another run has taken" in capsys.readouterr().err
