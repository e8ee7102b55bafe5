import re

import pytest
from playwright.sync_api import expect

import tatonne

HOSTILE = '</script><img src=x onerror="alert(1)"><a href="https://example.invalid">x</a><b>%{x}&amp;</b>' + "w" * 90


@pytest.fixture(scope="module")
def result():
    return tatonne.run("fair-gateway", set={"title": HOSTILE, "agents.0.name": HOSTILE, "checks.0.name": HOSTILE})


def policy_peak(page):
    return page.evaluate("document.querySelector('.stage .chart').data.at(-1).x[12]")


def test_the_animation_plays_and_scrubs(result, open_report, tmp_path):
    page = open_report(tatonne.save(result, tmp_path / "run"))
    assert page.locator(".verdict").first.bounding_box()["y"] < page.locator(".player").bounding_box()["y"]
    assert page.locator(".beside .chart .main-svg").count() >= 6
    assert policy_peak(page) == pytest.approx(3.2e-5, rel=0.15)
    page.locator(".player input").fill("0")
    assert (page.locator("output").inner_text(), policy_peak(page)) == ("0", pytest.approx(2e-6))
    page.get_by_role("button", name="Play").click()
    expect(page.locator("output")).to_have_text(re.compile(r"\d{3}"), timeout=60_000)
    page.get_by_role("button", name="Pause").click()
    assert policy_peak(page) > 2e-6
    dashes = page.evaluate("document.querySelector('.stage .chart').data.map(trace => trace.line.dash)")
    assert dashes.count("dash") == 3

    def hidden():
        charts = "[...document.querySelectorAll('.player .chart')]"
        return page.evaluate(f"{charts}.map(chart => chart.data.filter(trace => trace.visible === false).length)")

    seller = page.locator(".player .legend button", has_text=re.compile(r"w 2$"))
    seller.click()
    assert sum(map(bool, hidden())) >= 3, "a seller is hidden in the linked charts too"
    seller.click()
    assert not any(hidden())


def test_users_text_stays_text_in_a_comparison(result, open_report, tmp_path):
    page = open_report(tatonne.write_report([result, result], tmp_path / "both.html"))
    assert HOSTILE in page.locator("h1").inner_text()
    assert HOSTILE in page.locator(".legend button").last.inner_text()
