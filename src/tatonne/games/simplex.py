"""The picture of one player's path among its mixed strategies."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tatonne.core.panels import Figure

_TRIANGLE = np.array([[0.5, 3**0.5 / 2], [0, 0], [1, 0]])
# Greys, since the report's colours stand for the players.
_LOOKS: tuple[dict[str, object], ...] = (
    {"name": "strategy", "mode": "lines", "line": {"color": "#9aa7b4", "width": 1}},
    {"name": "frequencies", "mode": "lines", "line": {"color": "#46607c", "width": 2}},
    {"name": "Nash", "mode": "markers", "marker": {"symbol": "star", "size": 12, "color": "#222"}},
)


class Points(NamedTuple):
    """Each is [point, action]."""

    strategy: np.ndarray
    frequency: np.ndarray
    equilibria: np.ndarray


def simplex(title: str, actions: Sequence[str], moments: Sequence[int], points: Points) -> Figure:
    """A triangle. Two actions make a line, which is drawn against time."""
    if len(actions) < 3:
        return _against_time(title, actions[0], moments, points)
    return _in_triangle(title, actions, points)


def _against_time(title: str, action: str, moments: Sequence[int], points: Points) -> Figure:
    times = list(moments), list(moments), [moments[-1]] * len(points.equilibria)
    traces = [
        {"x": rounds, "y": shares[:, 0].round(4).tolist()} | look
        for rounds, shares, look in zip(times, points, _LOOKS, strict=True)
    ]
    layout = {
        "xaxis": {"type": "log", "title": {"text": "round"}},
        "yaxis": {"range": [-0.03, 1.03], "title": {"text": f"probability of {action}"}},
        "showlegend": True,
    }
    return Figure(title=title, traces=tuple(traces), layout=layout)


def _in_triangle(title: str, actions: Sequence[str], points: Points) -> Figure:
    """Past three actions, the least played share a corner."""
    first, second = (0, 1) if len(actions) == 3 else np.argsort(-points.frequency[-1])[:2]
    corners = np.tile(_TRIANGLE[2], (len(actions), 1))
    corners[[first, second]] = _TRIANGLE[:2]
    outline = _placed(_TRIANGLE[[0, 1, 2, 0]]) | {
        "mode": "lines+markers+text",
        "line": {"color": "#888", "width": 1},
        "marker": {"size": 8, "opacity": 0},  # keeps the names off the corners
        "text": [actions[first], actions[second], actions[2] if len(actions) == 3 else "the rest", ""],
        "textposition": ["top center", "bottom right", "bottom left", "top center"],
        "cliponaxis": False,
        "showlegend": False,
        "hoverinfo": "skip",
    }
    traces = [_placed(shares @ corners) | look for shares, look in zip(points, _LOOKS, strict=True)]
    layout = {
        "xaxis": {"visible": False, "range": [-0.05, 1.05]},
        "yaxis": {"visible": False, "range": [-0.14, 1.0], "scaleanchor": "x"},
        "height": 340,
        "margin": {"l": 10, "r": 10, "t": 10, "b": 10},
        "showlegend": True,
    }
    return Figure(title=title, traces=(outline, *traces), layout=layout)


def _placed(places: np.ndarray) -> dict[str, object]:
    x, y = places.T.round(4).tolist()
    return {"x": x, "y": y}
