import subprocess
import sys
from datetime import date, timedelta
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tatonne import InputError
from tatonne.screening import allocate
from tests.screening.samples import made_up_day

FILES = {
    "manifest": "id,site,country\nP-901,Port,NA\n=1+1,port,na\nP-903,Port,FR\nP-904,Air,FR\nP-905,Air,XX\n",
    "budgets": "site,budget\nPort,2\nAir,1\n",
    "results": "date,country,tests,positives\n2020-08-20,NA,900,45\n2020-08-20,FR,900,1\n2020-08-25,FR,70,\n",
}


@pytest.fixture
def run(cli):
    def run(*arguments, **changes):
        files = FILES | changes
        for name, text in files.items():
            Path(f"{name}.csv").write_text(text)
        named = (f"--{name}={name}.csv" for name in files if name != "manifest")
        return cli("allocate", "manifest.csv", *named, "--out=day", "--force", *arguments)

    return run


def types_of(finished):
    return {row["type"]: row for row in finished.json["types"]}


def test_namibia_is_a_country_and_the_csv_is_safe(run):
    types = types_of(run("--json"))
    assert (types["NA"]["to_test"], types["NA"]["advice"], types["FR"]["pending"]) == (2, "watch", 70)
    assert types["NA"]["low"] < 0.05 < types["NA"]["high"]
    assert Path("day/tests.csv").read_text().splitlines()[:3] == ["id,site,type", "P-901,Port,NA", "'=1+1,Port,NA"]


@pytest.mark.parametrize(
    ("positives", "above", "advice"),
    [
        ({"NA": (900, 45)}, 0.008, "Watch 1 type of traveller whose prevalence is probably above 0.8%: NA."),
        ({"NA": (900, 45), "TV": (9, 9)}, 0.008, "probably above 0.8%, including NA."),
        ({"NA": (900, 45)}, 0.2, "No type of traveller needs watching for a prevalence above 20%."),
    ],
)
def test_the_answer_names_no_small_type(positives, above, advice):
    manifest = pl.DataFrame({"id": [*"abc"], "site": "Port", "country": ["NA", "FR", "FR"]})
    rows = [("2020-08-20", country, *counts) for country, counts in (positives | {"FR": (900, 1)}).items()]
    results = pl.DataFrame(rows, ["date", "country", "tests", "positives"], orient="row")
    budgets = pl.DataFrame({"site": "Port", "budget": 1})
    answer = allocate(manifest, budgets, results, pending_days=0, watch={"above": above}).result.answer
    assert answer.startswith("Test 1 of today's 3 travellers.") and answer.endswith(advice)


def test_the_report_holds_no_individual(run, open_report):
    run(results=FILES["results"] + "2020-08-20,Tuvalu,1,1\n")
    stored = [Path("day", name).read_text() for name in ("report.html", "manifest.json", "summary.json")]
    stored += [pl.read_parquet(path).write_csv() for path in Path("day").glob("*.parquet")]
    assert not any(word in text for text in stored for word in ("P-901", "TUVALU"))
    assert "TUVALU" in Path("day/types.csv").read_text()
    page = open_report("day/report.html")
    assert "NA" in page.locator(".xtick").all_text_contents()
    assert "results in 14 days" in page.inner_text("body")


def test_eva_keeps_to_its_window(run):
    days = (
        "date,country,tests,positives\n2020-08-15,FR,1,1\n2020-08-16,FR,10,0\n2020-08-29,FR,100,2\n2020-08-30,FR,7,7\n"
    )
    france = types_of(run("--json", "--policy=eva", "--prior=country", "--today=2020-09-01", results=days))["FR"]
    strength = 0.00612 * (1 - 0.00612) / (5.93e-5 - 0.00612**2) - 1
    assert (france["tests"], france["positives"], france["pending"]) == (110, 2, 7)
    assert france["prevalence"] == pytest.approx((0.00612 * strength + 2) / (strength + 110))


def test_black_goes_first_and_grey_starts_afresh(run):
    lists = "country,list,start\nfr,Black,\nNA,grey,2020-08-22\n"
    public = "date,country,cases\n2020-08-25,NA,30\n2020-08-25,FR,3\n"
    types = types_of(run("--json", lists=lists, public=public))
    assert (types["FR"]["to_test"], types["NA, grey"]["tests"], types["NA"]["arrivals"]) == (2, 0, 0)


@pytest.mark.parametrize(
    ("name", "row", "words"),
    [
        ("manifest", "P-9,Prot,FR", ["row 7", "Prot", "no budget"]),
        ("manifest", "P-903,Air,FR", ["row 7", "P-903", "repeated"]),
        ("results", "2020-08-21,FR,3,4", ["row 5", "more positives than tests"]),
        ("results", "2021-08-21,FR,3,0", ["row 5", "after the day"]),
        ("budgets", "PORT,3", ["row 4", "twice"]),
        ("budgets", "Sea,-3", ["row 4", "whole number"]),
    ],
)
def test_bad_rows_are_refused(run, name, row, words):
    assert run("--today=2020-08-26", **{name: FILES[name] + row}).refused(f"{name}.csv", *words)
    assert not Path("day").exists()


def test_late_public_figures_count_on_the_first_day():
    manifest = pl.DataFrame({"id": map(str, range(200)), "site": "Port", "country": ["FR", "DE"] * 100})
    budgets = pl.DataFrame({"site": ["Port"], "budget": [20]})
    public = pl.DataFrame({"date": "2020-08-10", "country": ["FR", "DE"], "cases": [900, 100]})
    day = allocate(manifest, budgets, public=public, today="2020-08-25", policy="cases", seed=0)
    assert dict(day.types.select("type", "to_test").rows()) == {"FR": 18, "DE": 2}
    with pytest.raises(InputError, match=r"no cases.*up to 2021-08-25"):
        allocate(manifest, budgets, public=public, today="2021-08-25", policy="cases")


def test_bad_settings_are_refused(run):
    assert run("--policy=evva").refused("Did you mean 'eva'")
    assert run("--policy=clairvoyant").refused("simulation")
    assert run("--policy=cases").refused("public")
    assert run("--today=soon").refused("today", "soon")
    assert run(results="date,country,result\n2020-08-20,FR,maybe\n").refused("row 2", "maybe")


@settings(max_examples=20)
@given(
    st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from(["NA", "FR", "DE"])), min_size=1, max_size=40),
    st.lists(st.integers(0, 15), min_size=3, max_size=3),
    st.sampled_from(["forecast", "eva", "random"]),
)
def test_never_over_budget_and_never_twice(travellers, budget, policy):
    manifest = pl.DataFrame(travellers, ["site", "country"], orient="row").with_row_index("id")
    lists = pl.DataFrame({"country": ["DE"], "list": ["black"]})
    chosen = allocate(
        manifest, pl.DataFrame({"site": [*"abc"], "budget": budget}), lists=lists, policy=policy, seed=0
    ).chosen
    assert chosen["id"].is_unique().all()
    assert [travellers[int(row)] for row in chosen["id"]] == chosen["site", "type"].rows()
    for site, most in zip("abc", budget, strict=True):
        assert len(chosen.filter(site=site)) == min(most, len(manifest.filter(site=site)))


def test_the_lasso_finds_a_hot_region_and_nothing_in_noise():
    top = allocate(*made_up_day(), seed=0).types.row(0, named=True)
    assert (top["type"], top["advice"], top["to_test"]) == ("C1, region R3", "watch", top["arrivals"])
    assert len(allocate(*made_up_day(hot=1)).types) == 20


def test_a_trait_can_cut_across_countries():
    manifest, budgets, results = made_up_day(hot=1)
    is_hit = pl.col("age").is_between(18, 29) & (pl.int_range(pl.len()) % 50 == 0)
    results = results.with_columns(result=pl.when(is_hit).then(pl.lit("positive")).otherwise("result"))
    assert allocate(manifest, budgets, results).types["type"].head(15).str.contains("age 18-29").all()


def test_the_authors_manifest_has_a_port_without_a_budget(shared_data):
    folder = shared_data / "eva" / "synthetic"
    with pytest.raises(InputError, match="row 6926, site = 'Entry_42'"):
        allocate(folder / "pass_manifest.csv", folder / "port_budgets.csv")


def test_it_does_not_import_jax():
    code = "import sys, tatonne.screening.daily, tatonne.cli.output; sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_names_in_one_file_and_codes_in_another_are_refused():
    manifest, budgets, results = made_up_day(past=500)
    with pytest.raises(InputError, match="no country in common"):
        allocate(manifest, budgets, results.with_columns(country="Land " + pl.col("country")))


def test_the_default_draw_is_unpredictable_and_its_owner_can_repeat_it(run):
    manifest = "id,site,country\n" + "".join(f"P{n},Port,FR\n" for n in range(200))

    def draw(*arguments):
        finished = run(*arguments, "--json", manifest=manifest, budgets="site,budget\nPort,50\n")
        shown = [path.read_text() for path in Path("day").iterdir() if path.suffix in (".json", ".html")]
        return Path("day/tests.csv").read_text(), "".join([finished.stdout, finished.stderr, *shown])

    first, shown = draw()
    seed = Path("day/seed.txt").read_text().strip()
    assert seed not in shown and draw()[0] != first
    again, shown = draw("--seed", seed)
    assert again == first and seed not in shown and not Path("day/seed.txt").exists()


@pytest.mark.parametrize("stray", ["2021-08-10", "2020-09-10", "2020-12-08"])
def test_a_stray_date_does_not_move_today(run, stray):
    results = "date,country,tests,positives\n" + "".join(f"2020-08-{day},FR,200,1\n" for day in range(10, 24))
    results += f"{stray},NA,200,0\n"
    assert run(results=results).refused("results.csv", "row 16", stray, "2020-08-23")
    assert "days before today" in run("--today=2021-09-01", results=results).stderr


def test_results_at_long_intervals_are_not_strays(run):
    results = "date,country,tests,positives\n" + "".join(f"2020-0{month}-01,FR,200,1\n" for month in range(3, 8))
    assert run(results=results).returncode == 0


@pytest.mark.parametrize("arguments", [(), ("--today=2020-08-26",)])
@pytest.mark.parametrize("stray", ["2019-08-21", "2002-08-21"])
def test_a_result_mistyped_into_an_earlier_year_is_refused(run, stray, arguments):
    finished = run(*arguments, results=FILES["results"] + f"{stray},NA,200,30\n")
    assert finished.refused("results.csv", "row 5", stray, "Correct the date")


def test_so_is_a_public_figure(run):
    public = "date,country,cases\n2020-08-20,FR,5\n2002-08-21,FR,90\n2020-08-22,FR,7\n"
    assert run(public=public).refused("public.csv", "row 3", "2002-08-21")


def after_results_from(days_ago):
    days = [date(2020, 9, 1) - timedelta(ago) for ago in days_ago]
    manifest, budgets = (pl.read_csv(FILES[name].encode()) for name in ("manifest", "budgets"))
    results = pl.DataFrame({"date": days, "country": "FR", "tests": 200, "positives": 1})
    return allocate(manifest, budgets, results, seed=0)


@pytest.mark.parametrize(
    ("days_ago", "slips"),
    [
        (range(900, 0, -1), {890: 365}),
        (range(900, 0, -1), {899: 365}),
        (range(1, 900), {5: 365, 6: 365}),
        ([*range(1, 60), *range(730, 790)] * 2, {3: 365}),
        ([*range(1, 15)] * 20, {2: 365, 3: 365, 4: 365, 5: 365, 6: 6575}),
    ],
    ids=["within years of results", "in the last row", "newest first", "between seasons", "many"],
)
def test_a_mistyped_year_is_found_in_a_long_history(days_ago, slips):
    after_results_from(days_ago)
    with pytest.raises(InputError, match=f"row {min(slips) + 2}, date.*too old to count"):
        after_results_from([ago + slips.get(place, 0) for place, ago in enumerate(days_ago)])


@pytest.mark.parametrize(
    "earlier",
    [range(900, 14, -1), range(400, 340, -1), range(1500, 100, -182), [731, 730, 729, 366, 365, 364]],
    ids=["daily", "last season", "twice a year", "short campaigns"],
)
def test_a_long_history_is_not_a_slip(earlier):
    assert after_results_from([*earlier, *range(14, 0, -1)]).chosen.height == 3


def test_lists_that_match_nobody_are_not_ignored(run):
    assert run(lists="country,list\nFrance,black\n").refused("no listed country is in the manifest", "FRANCE")
    assert run(results="date,country,result\n2020-08-20,France,positive\n").refused("no country in common")
    assert run("--json", lists="country,list\nBR,black\n").json["notes"] == ["No listed country is in the manifest."]
    assert "NAMIBIA" in run(lists="country,list\nFR,black\nNamibia,grey\n").stderr
