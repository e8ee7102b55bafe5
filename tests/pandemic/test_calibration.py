import json
import shutil
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.stats import multivariate_normal

import tatonne
from tatonne import InputError, pandemic
from tatonne.core.spec import as_data
from tatonne.pandemic import pooling

UNTIL = "2020-12-31"


def test_pooling_gives_the_posterior_mean_and_evidence_of_a_linear_model():
    seen = np.array([[1.0], [2.0], [6.0]])
    prior = pooling.Prior(np.zeros(1), np.array([[4.0]]), np.array([[0.5]]))
    found = pooling.solve(lambda values: (values - seen, np.ones((3, 1, 1))), prior, 0 * seen, 50)
    covariance = 4 + 0.5 * np.eye(3)
    np.testing.assert_allclose(found.values, covariance @ np.linalg.solve(covariance + np.eye(3), seen), atol=1e-3)
    density = multivariate_normal(cov=covariance + np.eye(3)).logpdf(seen[:, 0])
    assert found.log_evidence - 1.5 * np.log(2 * np.pi) == pytest.approx(density, abs=1e-3)


def test_known_parameters_are_recovered(truth, tables):
    fitted = pandemic.fit_pandemic(tables, UNTIL, members=1, drift=0)
    found, true = fitted.ensemble.fits[0], truth.fits[0]
    np.testing.assert_allclose(found.slope, true.slope, rtol=0.15)
    np.testing.assert_allclose(found.intercept + 5 * found.slope, true.intercept + 5 * true.slope, atol=0.02)
    np.testing.assert_allclose(found.infected, true.infected, rtol=0.3)
    np.testing.assert_allclose(found.weights.sum(axis=0), true.weights.sum(axis=0), rtol=0.2)
    np.testing.assert_allclose(found.baseline, true.baseline, rtol=0.25)
    np.testing.assert_allclose(fitted.ensemble.country.subsidies[:200].sum(), 270)
    assert fitted.summary()["median_state_error"] < 0.03
    assert fitted.summary()["unemployment_rmse"] < 0.2


def test_later_data_changes_no_parameter(tables):
    records = pandemic.read_records(tables)
    cut = records.index(date.fromisoformat(UNTIL))

    def fitted(first_changed):
        series = {name: getattr(records, name).copy() for name in ("level", "deaths", "unemployment", "vaccinated")}
        for values in series.values():
            values[first_changed:] = values[first_changed:] // 2 + 1
        payments = (*records.payments, (records.day(first_changed), 1e11))
        found = pandemic.fit_pandemic(replace(records, payments=payments, **series), UNTIL, members=2)
        return as_data([found.ensemble.fits, found.ensemble.values]), found.summary()

    (plain, errors), (later, later_errors) = fitted(10_000), fitted(cut + 1)
    assert later == plain
    assert later_errors != errors
    assert fitted(cut)[0] != plain


def test_the_command_fits_gappy_tables_and_its_fit_opens(cli, tables, open_report):
    daily = pl.read_csv(tables / "observed_daily.csv", infer_schema_length=None)
    is_dip = (pl.col("date") == "2020-09-09") & (pl.col("region") == "Region 2")
    daily = daily.with_columns(deaths=pl.when(is_dip).then(pl.col("deaths") * 0.8 // 1).otherwise("deaths"))
    shutil.copytree(tables, "tables")
    daily.filter(~pl.col("date").str.contains("-(1[345]|31)$")).write_csv("tables/observed_daily.csv")
    done = cli("fit", "pandemic", "tables", "--until", UNTIL, "--members", 3, "--json", "--out", "fit")
    assert done.json["median_state_error"] < done.json["metrics"]["frozen_error"]["mean"] / 2
    assert "fall on 1 region-days, first in Region 2 on 2020-09-09" in done.stderr
    assert "deaths are missing" in done.stderr
    assert len({fit.slope[0] for fit in pandemic.load("fit").fits}) == 3
    assert "unfit to guide real policy" in open_report("fit/report.html").inner_text(".lead")


def test_a_hindcast_judges_each_months_fit_at_one_horizon(cli, tables, open_report):
    options = ("fit", "pandemic", tables, "--horizon", 60, "--json")
    done = cli(*options, "--hindcast", "--until", "2020-08-15", "--out", "all")
    rows = tatonne.load("all").tables["cut_offs"]
    assert rows["cut-off"].to_list() == [date(2020, 6, 30), date(2020, 7, 31)]
    assert done.json["metrics"]["trend_error"]["mean"] == pytest.approx(rows["trend_error"].mean())
    assert done.json["metrics"]["trend_error"]["low"] == 0  # Student's interval for two cut-offs would pass it
    alone = cli(*options, "--until", "2020-07-31", "--members", 1, "--out", "one")
    assert alone.json["median_state_error"] == pytest.approx(rows["median_state_error"][1])
    assert "60 days from 2020-07-31 to 2020-09-29" in tatonne.load("one").answer
    assert "unfit to guide real policy" in alone.stderr
    assert f"beats the trend at {(rows['lead_over_trend'] > 0).sum()} of 2 cut-offs" in tatonne.load("all").answer
    assert rows["median_state_error"].mean() < rows["trend_error"].mean() / 2
    open_report("all/report.html")
    assert cli("fit", "pandemic", tables, "--hindcast", "--horizon", 400).refused("no month ends")
    assert cli("fit", "pandemic", tables, "--until", UNTIL, "--horizon", 400).refused("no deaths are reported")
    assert cli("fit", "pandemic", tables).refused("--until")


def test_without_later_data_there_are_no_errors(tables):
    records = pandemic.read_records(tables).until(date.fromisoformat(UNTIL))
    fitted = pandemic.fit_pandemic(records, UNTIL, members=1)
    assert set(fitted.summary().values()) == {None}
    assert "no later data" in fitted.result.answer


def test_stored_fits(tmp_path):
    path = Path(__file__).parents[1] / "formats" / "pandemic-fit-1.json"
    stored = json.loads(path.read_text())
    assert json.loads(pandemic.load(path).to_json()) == stored
    stored["ensemble"]["fits"][0]["slope"].pop()
    for text, message in (("[", "not a saved fit"), ('{"format": 2}', "newer"), (json.dumps(stored), "slope has")):
        (tmp_path / "fit.json").write_text(text)
        with pytest.raises(InputError, match=message):
            pandemic.load(tmp_path)
