"""Each kind of panel on awkward data, and the audit that every domain's report goes through in `open_report`."""

import json
import re
from pathlib import Path

import polars as pl
import pytest
from playwright.sync_api import expect

import tatonne
from tatonne.core.checks import Check
from tatonne.core.panels import Bars, Figure, HeatMap, Lines, Metric, Table, Text
from tatonne.core.result import Result
from tatonne.report.findings import finding
from tatonne.report.page import render

TAGS = "<b>%{x}&lt;</b>"
NAMES = [TAGS, '<a href="https://example.invalid">a</a>', "</script><script>alert(1)</script>", "W" * 300, "a b " * 60]
METRICS = {"metrics": pl.DataFrame({"take": [0.2184844]})}
AXES = {"table": "data", "x": "x", "x_label": "step", "y_label": "coin"}


def drawn(page):
    return json.loads(re.search(r'application/json">(.*?)</script>', page)[1])


def figures(*panels, meanings=(), **data):
    page = render([Result(METRICS | {"data": pl.DataFrame(data)}, panels=panels, meanings=dict(meanings))])
    return drawn(page), page


def test_hostile_text_stays_text_in_every_panel(open_report, tmp_path):
    rows = [(a, b, x, 1.0 + x + i) for i, a in enumerate(NAMES) for b in NAMES for x in (1, 2)]
    data = pl.DataFrame(rows, [TAGS, "b", "x", "y"], orient="row")
    long = " ".join(NAMES)
    words = {"title": long, "note": long, "table": "data"}
    labels = words | {"x_label": long, "y_label": long}
    panels = (
        Lines(x="x", y={"y": "y"}, by=TAGS, **labels),
        Bars(x=TAGS, y="y", **labels),
        Bars(x=TAGS, y="y", by="b", **labels),
        HeatMap(x=TAGS, y="b", z="y", z_label=long, **labels),
        Table(**words),
        Text(title=long, note=long, code=long),
    )
    result = Result(METRICS | {"data": data}, long, long, panels, {"take": Metric(meaning=long, unit=long)})
    page = open_report(tatonne.save(result.checked([Check(name=long, metric="take", at_least=0)]), tmp_path / "run"))
    for place in ("h1", ".lead", ".verdict", "h3", ".legend", ".xtitle", ".ytick", ".cbtitle", "th", "td", "pre"):
        assert any(TAGS in text for text in page.locator(place).all_text_contents()), place
    for chart, shape in zip(page.locator(".chart").all(), (".point", ".point", ".point", ".nsewdrag"), strict=True):
        chart.locator(shape).first.hover(force=True, position={"x": 3, "y": 3})
        expect(chart.locator(".hovertext").first).to_contain_text(TAGS)

    page.locator(".legend button").first.click()
    assert page.locator(".chart").first.locator(".js-line").count() == len(NAMES) - 1


def test_hostile_names_in_a_game(cli, open_report):
    actions = "{ " + " ".join('"' + name.replace('"', "'") + '"' for name in NAMES[1:4]) + " }"
    Path("game.nfg").write_text(
        f'NFG 1 R "{TAGS}" {{ "{TAGS}" "b" }} {{ {actions} {actions} }}\n' + "1 0 0 1 2 2 0 3 " * 2 + "1 1"
    )
    assert cli("game", "learn", "game.nfg", "--steps", 100, "--seeds", 2, "--out", "run").returncode == 0
    page = open_report("run/report.html")
    assert TAGS in page.inner_text("h1") and "</script>" in page.locator(".textpoint").nth(1).text_content()


def test_the_audit_catches_a_bad_page(open_report, tmp_path):
    crowded = {"type": "log", "dtick": "D1", "tickformat": "", "tickangle": 0, "automargin": False}
    bad = Figure(
        title="bad",
        traces=({"x": [1, 1e6], "y": [0, 1]},),
        layout={"xaxis": crowded, "annotations": [{"text": "far", "xref": "paper", "x": 3, "showarrow": False}]},
    )
    empty = Figure(title="empty", traces=({"x": [], "y": []},))
    late = '<div class="verdict" style="width: 500px">late<img></div><footer>'
    (tmp_path / "bad.html").write_text(
        render([Result(METRICS, panels=(bad, empty))]).replace("<footer>", late), "utf-8"
    )
    with pytest.raises(AssertionError) as caught:
        open_report(tmp_path / "bad.html")
    faults = (
        "x axis has no title",
        "y axis has no title",
        "overlaps",
        "is cut off",
        "is not its value",
        "nothing is drawn",
    )
    for fault in (*faults, "at 390: the page scrolls sideways", "does not come first", "text became markup"):
        assert fault in str(caught.value)


def test_a_line_and_its_band_break_where_nothing_was_measured():
    y = [1.0, 2.0, None, 4.0, 5.0, 3.0, 4.0, float("nan"), 6.0, 7.0]
    (chart,), _ = figures(Lines(title="t", y={"y": "y"}, **AXES), x=[1, 2, 3, 4, 5] * 2, y=y)
    band, line = chart["traces"]
    assert line["y"] == [2, 3, None, 5, 6]
    assert band["x"] == [1, 2, 2, 1, None, 4, 5, 5, 4, None]


@pytest.mark.parametrize(("y", "words"), [([0.0, 0.0], "Zero throughout"), ([float("nan")] * 2, "no values to draw")])
def test_words_stand_in_for_a_chart_that_would_show_nothing(y, words):
    charts, page = figures(Lines(title="t", y={"y": "y"}, **AXES), x=[1, 2], y=y)
    assert not charts and words in page


def test_a_metrics_name_becomes_words_and_a_unit():
    meanings = {"net_gain.a": Metric(meaning="", unit="dollars"), "take_end": Metric(meaning="", unit="fraction")}
    axes = {"x": "take_end", "x_label": "take_end", "y": {"net_gain.a": ""}, "y_label": "net_gain.a", "table": "data"}
    data = {"take_end": [0.125, 0.2], "net_gain.a": [1.0, 2.0]}
    (chart,), page = figures(
        Lines(title="net_gain.a", **axes), Table(title="t", table="data"), meanings=meanings, **data
    )
    x, y = chart["layout"]["xaxis"], chart["layout"]["yaxis"]
    assert (x["title"]["text"], x["tickformat"], y["title"]["text"]) == ("take end", ".4~p", "net gain: a (dollars)")
    assert "<h3>Net gain: a</h3>" in page and "12.5%" in page


def test_a_series_does_not_take_the_unit_of_the_metric_that_sums_it_up():
    series = pl.DataFrame({"step": [1, 2], "dropped": [400.0, 500.0]})
    result = Result(METRICS | {"series": series}, meanings={"dropped": Metric(meaning="", unit="fraction")})
    (chart,) = drawn(render([result.with_default_panels()]))
    assert "tickformat" not in chart["layout"]["yaxis"]


@pytest.mark.parametrize(
    ("bounds", "unit", "expected"),
    [
        ({"at_least": 0.2}, "fraction", ("take is at least 20%", "21.8%")),
        ({"at_least": -1e-6}, "fraction", ("take is at least -0.0001%", "21.8%")),
        ({"at_least": 0.218483, "at_most": 0.218485}, "", ("take is between 0.218483 and 0.218485", "0.218484")),
    ],
)
def test_a_finding_can_be_read_against_its_claim(bounds, unit, expected):
    verdict = Check(name="", metric="take", **bounds).judge(Result(METRICS))
    assert finding(verdict, {"take": Metric(meaning="", unit=unit)})[2:] == expected


def test_a_name_keeps_its_colour_and_no_other_name_takes_it():
    first, second = (Lines(title=y, y={y: y}, by=by, **AXES) for y, by in (("a", "planner"), ("b", "other")))
    planners, others = ["saez", "saez", "flat", "flat"], ["flat", "flat", "learnt", "learnt"]
    charts, _ = figures(first, second, x=[0, 1] * 2, a=[1, 2, 3, 4], b=[1, 2, 3, 4], planner=planners, other=others)
    pairs = {(trace["name"], trace["line"]["color"]) for chart in charts for trace in chart["traces"]}
    assert len(pairs) == len({name for name, _ in pairs}) == len({colour for _, colour in pairs}) == 3


def test_a_line_shows_from_under_one_that_lies_on_it():
    panel = Lines(title="Fares", y={"a": "a", "b": "b", "c": "c"}, **AXES)
    (chart,), _ = figures(panel, x=[0, 1, 2], a=[1.0, 2, 3], b=[1.0, 2, 3], c=[5.0, 6, 9])
    beneath, on_top, apart = (trace["line"] for trace in chart["traces"])
    assert beneath["width"] > on_top["width"] == apart["width"]
    assert (beneath["dash"], on_top["dash"], apart["dash"]) == ("solid", "dash", "solid")


def test_a_rates_whisker_ends_at_100_percent():
    (chart,), _ = figures(Bars(title="Rate", y="y", percent=True, **AXES), x=["a"] * 3, y=[0.7, 0.95, 1.0])
    (bar,) = chart["traces"]
    assert bar["x"][0] + bar["error_x"]["array"][0] == pytest.approx(1)


def test_a_counts_whisker_ends_at_zero():
    (chart,), _ = figures(Bars(title="Houses", y="y", **AXES), x=["a"] * 3, y=[0, 1, 8])
    assert chart["traces"][0]["error_x"]["arrayminus"] == [3]


def test_on_a_phone_a_swipe_scrolls_and_every_case_is_on_the_screen(open_report, tmp_path):
    cases = ["the cheapest takes all", "gateway-2022", "gateway-2026"]
    metrics = pl.DataFrame({"case": cases * 2, "seed": [0] * 3 + [1] * 3, "buyer_surplus": [123456.7, 2.5, 3, 4, 5, 6]})
    data = pl.DataFrame({"case": cases[0], "x": [0, 1], "y": [1, 2]})
    panels = tuple(Lines(title=str(number), y={"y": "y"}, case=cases[0], **AXES) for number in range(4))
    meanings = {"buyer_surplus": Metric(meaning="What buyers keep of their budgets, after paying", unit="dollars")}
    report = tatonne.save(
        Result({"metrics": metrics, "data": data}, panels=panels, meanings=meanings), tmp_path / "run"
    )
    phone = open_report(report).context.browser.new_page(viewport={"width": 390, "height": 700}, has_touch=True)
    phone.goto(report.as_uri())
    phone.wait_for_selector("body[data-drawn]", state="attached")
    assert max(cell.bounding_box()["x"] + cell.bounding_box()["width"] for cell in phone.locator("td").all()) <= 390

    chart = phone.locator(".chart").first
    box, shown = chart.bounding_box(), chart.evaluate("chart => chart.layout.yaxis.range")
    touches = phone.context.new_cdp_session(phone)
    for kind, lift in [("touchStart", 0), *(("touchMove", lift) for lift in range(20, 160, 20))]:
        finger = {"x": box["x"] + 200, "y": box["y"] + 200 - lift}
        touches.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [finger]})
    touches.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    phone.wait_for_function("() => scrollY > 50", timeout=5000)
    assert chart.evaluate("chart => chart.layout.yaxis.range") == shown
