"""A Result in a notebook: its verdicts as HTML, and its charts as Plotly figures."""

import html
import textwrap
from collections.abc import Iterator
from typing import Any

import plotly.graph_objects as go

from tatonne.core.errors import InputError, brief, suggest
from tatonne.core.panels import Text
from tatonne.core.result import Result
from tatonne.report.cards import Card, Drawn, draw
from tatonne.report.page import answer_of, metrics_table, render, templates
from tatonne.report.plotting import Chart

_MOST_SHOWN = 16
"""Panels under one cell. A comparison of many cases can have hundreds."""
_HEIGHT, _ROOM_FOR_WORDS = 320, 110  # pixels
_NOTE_WIDTH = 110  # characters
_FRAME_MILLISECONDS = 90


def _titled(drawn: Drawn) -> Iterator[tuple[str, Card]]:
    """Every card, under a title of its own."""
    seen: list[str] = []
    for heading, cards in drawn.sections:
        for card in (part for whole in cards for part in (whole, *whole.beside)):
            title = " · ".join(filter(None, (heading if heading != "Overview" else "", card.panel.title)))
            seen.append(title)
            yield title if seen.count(title) == 1 else f"{title} ({seen.count(title)})", card


def figures(result: Result, only: str | None = None) -> dict[str, go.Figure]:
    """Its charts by title; or `only` the one with that title, in any letter case."""
    drawn = draw([result])
    charts = {title: (card, drawn.figures[card.chart]) for title, card in _titled(drawn) if card.chart is not None}
    wanted = [title for title in charts if only is None or title.casefold() == only.casefold()]
    if only is not None and not wanted:
        raise InputError(f"no chart is titled {brief(only)}. {suggest(only, charts)}")
    return {title: _figure(title, *charts[title]) for title in wanted}


def figure(result: Result, title: str) -> go.Figure:
    """One of a result's charts, by its title."""
    return next(iter(figures(result, title).values()))


def display(result: Result) -> None:
    """Show the verdicts and metrics under the current cell, and then the panels."""
    from IPython.display import display as show

    drawn = draw([result])
    parts: Any = templates().get_template("notebook.html").module
    show(
        {"text/html": parts.summary(result, answer_of(drawn), metrics_table(drawn.arms)), "text/plain": repr(result)},
        raw=True,
    )
    cards = [(title, card) for title, card in _titled(drawn) if card.chart is not None or card.is_words]
    if rest := cards[_MOST_SHOWN:]:
        note = "`result.figures()` has every chart, and `tatonne.write_report` writes the whole report."
        cards[_MOST_SHOWN:] = [(f"{len(rest)} more panels", Card(Text(title="", note=note)))]
    for title, card in cards:
        if card.chart is None:
            show({"text/html": parts.words(card.panel.replace(title=title), card.cells), "text/plain": title}, raw=True)
        else:
            show(_figure(title, card, drawn.figures[card.chart]))


def framed_report(result: Result) -> str:
    """The whole report as one element, for notebooks that take only HTML. It holds its own copy of Plotly."""
    page = html.escape(render([result]))
    return f'<iframe sandbox="allow-scripts" style="width: 100%; height: 80vh; border: 0" srcdoc="{page}"></iframe>'


def _literal(value: Any) -> Any:
    """Plotly reads tags and entities in every string, and users' text must stay text."""
    if isinstance(value, str):
        return html.escape(value, quote=False).replace("\n", "<br>")
    if isinstance(value, list | tuple):
        return list(map(_literal, value))
    return {key: _literal(item) for key, item in value.items()} if isinstance(value, dict) else value


def _figure(title: str, card: Card, chart: Chart) -> go.Figure:
    chart, note = _literal(chart), textwrap.wrap(card.panel.note, _NOTE_WIDTH)
    heading = {"text": _literal(title), "subtitle": {"text": _literal("\n".join(note))}, "x": 0.01, "font_size": 15}
    words = _ROOM_FOR_WORDS // 2 + 18 * len(note)
    found = go.Figure(chart["traces"], {"template": "plotly_white", **chart["layout"]}, skip_invalid=True)
    found.update_layout(title=heading, height=chart["layout"].get("height", _HEIGHT) + words, margin={"t": words})
    found.update_layout(title={"yref": "container", "y": 1, "yanchor": "top", "pad": {"t": 22}})
    if "frames" in chart:
        _animate(found, chart)
    return found


def _animate(found: go.Figure, chart: Chart) -> None:
    """Add a slider and a button that plays it. The figure opens on its last frame."""
    names = list(map(str, chart["times"]))
    found.frames = [
        go.Frame(name=name, data=curves, traces=chart["moving"])
        for name, curves in zip(names, chart["frames"], strict=True)
    ]
    for place, curve in zip(chart["moving"], chart["frames"][-1], strict=True):
        found.data[place].update(curve)
    pace = {"mode": "immediate", "frame": {"duration": _FRAME_MILLISECONDS}, "transition": {"duration": 0}}
    steps = [{"label": name, "method": "animate", "args": [[name], pace]} for name in names]
    play = {"label": "Play", "method": "animate", "args": [None, pace]}
    found.update_layout(
        height=found.layout.height + _ROOM_FOR_WORDS,
        sliders=[{"steps": steps, "active": len(steps) - 1, "pad": {"t": 40}}],
        updatemenus=[{"type": "buttons", "buttons": [play], "x": 0, "y": 0, "pad": {"t": 70, "r": 10}}],
    )
