import nbformat
import plotly.graph_objects as go
import polars as pl
import pytest
from nbclient import NotebookClient

import tatonne
from tatonne import panels

HOSTILE = "<img src=x onerror=alert(1)>"
PLOTLY = "application/vnd.plotly.v1+json"


@pytest.fixture(scope="module")
def result():
    return tatonne.run("fair-gateway", set={"checks.0.name": HOSTILE, "agents.0.name": HOSTILE})


def test_a_kernel_shows_verdicts_and_charts(result, tmp_path):
    tatonne.save(result, tmp_path / "run")
    cells = ["import tatonne; result = tatonne.load('run'); result", "result.figure(list(result.figures())[1])"]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    shown, alone = ([output["data"] for output in cell.outputs] for cell in notebook.cells)
    verdicts = shown[0]["text/html"]
    assert verdicts.count('class="verdict pass"') == len(result.checks)
    assert "take_end" in verdicts and "&lt;img" in verdicts
    charts = [data[PLOTLY] for data in shown if PLOTLY in data]
    assert [chart["layout"]["title"]["text"] for chart in charts] == list(result.figures())
    assert alone[-1][PLOTLY] == charts[1]
    assert HOSTILE not in str([data.get("text/html") for data in shown] + charts)


def test_a_panel_is_a_plotly_figure(result):
    table = pl.DataFrame({"day": [1, 1, 2], "price": [2.0, 4.0, 5.0]})
    own = panels.Lines(title="Mine", table="own", x="day", y={"price": "price"}, x_label="day", y_label="dollars")
    figure = result.with_panels(own, own=table).figure("mine")
    assert isinstance(figure, go.Figure)
    assert (figure.data[-1].y, figure.layout.yaxis.title.text) == ((3, 5), "dollars")
    animation = next(iter(result.figures().values()))
    assert len(animation.frames) == len(animation.layout.sliders[0].steps) > 10
    with pytest.raises(ValueError, match="no chart is titled"):
        result.figure("Mine")


def test_a_plotly_figure_is_a_panel(result, open_report, tmp_path):
    figure = go.Figure(go.Histogram(x=result.samples("take")), {"xaxis_title": "take", "yaxis_title": "seeds"})
    bare = tatonne.Result({"metrics": result.tables["metrics"].select("seed", "take")})
    page = open_report(tatonne.save(bare.with_panels(panels.from_plotly(figure, "Take by seed")), tmp_path / "run"))
    assert page.locator(".chart .bars .point").count() > 1
    assert tatonne.load(tmp_path / "run").figure("Take by seed").data[0].x == tuple(result.samples("take"))
    (tmp_path / "framed.html").write_text(bare.with_panels(panels.from_plotly(figure))._repr_html_(), "utf-8")
    page.goto((tmp_path / "framed.html").as_uri())
    page.frame_locator("iframe").locator(".chart .bars .point").first.wait_for(state="attached")
