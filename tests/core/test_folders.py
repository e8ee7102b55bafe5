import json
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import tatonne
from tatonne import Check, InputError, Result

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
