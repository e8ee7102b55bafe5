"""The report of a learning run."""

from collections.abc import Sequence
from threading import Event
from typing import Any

import numpy as np
import polars as pl

from tatonne.core.panels import Figure, HeatMap, Lines, Panel, Table
from tatonne.core.plan import Plan
from tatonne.core.result import Result
from tatonne.games.criteria import CRITERIA, TOLERANCE, criterion_checks
from tatonne.games.judges import MEANINGS, marginals, pausing
from tatonne.games.match import Lineup, Match
from tatonne.games.normal_form import NormalForm
from tatonne.games.solvers.bimatrix import extreme_equilibria

_PATH_POINTS = 800
_MOST_CELLS_DRAWN = 400
_TRIANGLE = np.array([[0.5, 3**0.5 / 2], [0, 0], [1, 0]])


def _curves(result: Result, titles: dict[str, str]) -> list[Panel]:
    columns = result.tables["series"].columns if "series" in result.tables else []
    panels: list[Panel] = []
    for measure, title in titles.items():
        lines = {name: name.partition(".")[2] or name for name in columns if name.partition(".")[0] == measure}
        meaning = MEANINGS[measure]
        label = f"{measure.replace('_', ' ')} ({'payoff ' if measure != 'payoff' else ''}{meaning.unit or 'units'})"
        axes: dict[str, Any] = {"x": "step", "x_label": "round", "y_label": label}
        if lines:
            panels.append(Lines(title=title, note=f"{meaning.meaning}.", table="series", y=lines, log_x=True, **axes))
    return panels


def present_stochastic(result: Result, names: Sequence[str]) -> Result:
    titles = {"exploitability": "Exploitability", "value": "True values", "estimate": "The learners' estimates"}
    return result.with_panels(*_curves(result, titles))


def present_repeated(result: Result, lineup: Lineup, names: Sequence[str], plan: Plan) -> Result:
    verdicts = [check.judge(result) for criterion in CRITERIA for check in criterion_checks(criterion, names)]
    criteria = pl.DataFrame([{"criterion": v.name, "verdict": v.verdict, "gap": f"{v.value:.1%}"} for v in verdicts])
    note = f"In this match alone. A gap is a share of the payoff range, and passes below {TOLERANCE:.0%}."
    result = result.with_panels(Table(title="The field's criteria", note=note, table="criteria"), criteria=criteria)
    if plan.record.points:
        result = _with_first_seed(result, lineup, names, plan)
    titles = {"regret": "Regret", "exploitability": "Exploitability", "payoff": "Payoffs", "swap_regret": "Swap regret"}
    return result.with_panels(*_curves(result, titles))


def _with_first_seed(result: Result, lineup: Lineup, names: Sequence[str], plan: Plan) -> Result:
    """Replay the first seed, pausing often enough to draw its path."""
    stage, match = lineup.game.require_stage(), Match(lineup, plan.seed)
    count = max(10, min(_PATH_POINTS, 20_000_000 // stage.payoffs[0].size))
    moments = np.unique(np.geomspace(1, plan.steps, count).round().astype(int)).tolist()
    paths = [
        (marginals(match.policy([max(match.state, 0)])[0]), marginals(match.counts / match.steps))
        for _ in pausing(match, moments, Event(), lambda _: None)
    ]
    is_small = len(stage.shape) == 2 and max(stage.shape) <= 8
    equilibria = [each.profile for each in extreme_equilibria(stage)] if is_small else []
    tables, panels = [], list[Panel]()
    for player, name in enumerate(names):
        strategy, frequency = (np.array([path[kind][player] for path in paths]) for kind in (0, 1))
        targets = np.array([profile[player] for profile in equilibria], float).reshape(-1, stage.shape[player])
        panels.append(_simplex(name, stage.actions[player], moments, strategy, frequency, targets))
        columns = {"step": np.repeat(moments, stage.shape[player]), "action": stage.actions[player] * len(moments)}
        shares = {"strategy": strategy.ravel(), "frequency": frequency.ravel()}
        tables.append(pl.DataFrame(columns | shares).with_columns(agent=pl.lit(name)))
    result = result.with_panels(*panels, paths=pl.concat(tables))
    if len(names) != 2 or stage.payoffs[0].size > _MOST_CELLS_DRAWN:
        return result
    return _with_joint_play(result, stage, names, match.counts / match.steps)


def _with_joint_play(result: Result, stage: NormalForm, names: Sequence[str], joint: np.ndarray) -> Result:
    rows, columns = ([f"{i + 1}. {name}" for i, name in enumerate(actions)] for actions in stage.actions)
    table = pl.DataFrame({"row": np.repeat(rows, len(columns)), "column": columns * len(rows), "share": joint.ravel()})
    labels: dict[str, Any] = {"x_label": names[1], "y_label": names[0], "z_label": "share of rounds", "percent": True}
    panel = HeatMap(title="Joint play, first seed", table="joint", x="column", y="row", z="share", **labels)
    return result.with_panels(panel, joint=table)


def _simplex(
    name: str,
    actions: Sequence[str],
    moments: Sequence[int],
    strategy: np.ndarray,
    frequency: np.ndarray,
    equilibria: np.ndarray,
) -> Figure:
    """A triangle. Two actions make a line, which is drawn against time; past three, the least played share a corner."""
    if len(actions) < 3:

        def place(points: np.ndarray, steps: Sequence[int]) -> dict[str, Any]:
            return {"x": list(steps), "y": points[:, 0].round(4).tolist()}

        frame = []
        layout: dict[str, Any] = {
            "xaxis": {"type": "log", "title": {"text": "round"}},
            "yaxis": {"range": [-0.03, 1.03], "title": {"text": f"probability of {actions[0]}"}},
        }
    else:
        top = [0, 1] if len(actions) == 3 else np.argsort(-frequency[-1])[:2].tolist()
        corners = np.tile(_TRIANGLE[2], (len(actions), 1))
        corners[top] = _TRIANGLE[:2]

        def place(points: np.ndarray, steps: Sequence[int]) -> dict[str, Any]:
            return dict(zip("xy", (points @ corners).T.round(4).tolist(), strict=True))

        labels = [actions[top[0]], actions[top[1]], actions[2] if len(actions) == 3 else "the rest", ""]
        outline = dict(zip("xy", _TRIANGLE[[0, 1, 2, 0]].T.tolist(), strict=True))
        look = {
            "marker": {"size": 8, "opacity": 0},  # keeps the names off the corners
            "textposition": ["top center", "bottom right", "bottom left", "top center"],
            "line": {"color": "#888", "width": 1},
        }
        frame = [
            outline
            | look
            | {
                "mode": "lines+markers+text",
                "text": labels,
                "cliponaxis": False,
                "showlegend": False,
                "hoverinfo": "skip",
            }
        ]
        layout = {
            "xaxis": {"visible": False, "range": [-0.05, 1.05]},
            "yaxis": {"visible": False, "range": [-0.14, 1.0], "scaleanchor": "x"},
            "height": 340,
            "margin": {"l": 10, "r": 10, "t": 10, "b": 10},
        }
    traces = [
        place(strategy, moments) | {"name": "strategy", "mode": "lines", "line": {"color": "#56b4e9", "width": 1}},
        place(frequency, moments) | {"name": "frequencies", "mode": "lines", "line": {"color": "#d55e00", "width": 2}},
        place(equilibria, [moments[-1]] * len(equilibria))
        | {"name": "Nash", "mode": "markers", "marker": {"symbol": "star", "size": 12, "color": "#222"}},
    ]
    return Figure(title=f"Path of {name}, first seed", traces=(*frame, *traces), layout=layout | {"showlegend": True})
