"""A picture of a model: its draws and decisions in order, with an arrow for each thing that a decision knows."""

from tatonne.core.panels import Figure
from tatonne.games.open.arrays import Arrays

_MOST_BOXES = 40
_LOOKS = {
    "decision": ("square", "#0072b2"),
    "draw": ("circle", "#e69f00"),
    "payoff": ("diamond", "#009e73"),
    "state": ("hexagon", "#7a4fbf"),
}
Box = tuple[str, str]
"""A kind and a name."""


def _wiring(arrays: Arrays) -> tuple[dict[Box, str], list[tuple[Box, Box]]]:
    """Each box's lane, in order of play, and the arrows."""
    nodes = sorted(
        (n for tree in arrays.survey.trees.values() for n in tree if n.options), key=lambda n: len(n.history)
    )
    lanes = {("decision" if node.player else "draw", node.name): node.player or "nature" for node in nodes}
    lanes = dict(list(lanes.items())[:_MOST_BOXES])
    boxes = {box[1]: box for box in lanes}
    known, hidden = set(), set()
    for information_set in arrays.information_sets:
        known |= {(name, information_set.node.name) for name, _ in information_set.known}
        hidden |= {(name, information_set.node.name) for secret in information_set.secrets for name, _ in secret}
    arrows = [(boxes[a], boxes[b]) for a, b in sorted(known - hidden) if a in boxes and b in boxes and a != b]
    if arrays.stages != 1:
        arrows += [(("state", "state"), box) for box in lanes if box[0] == "decision"]
        lanes = {("state", "state"): "nature", **lanes, ("state", "next state"): "nature"}
    return lanes | {("payoff", f"{player} is paid"): player for player in arrays.players}, arrows


def _columns(lanes: dict[Box, str], arrows: list[tuple[Box, Box]]) -> dict[Box, int]:
    """A decision stands just after what it knows, so simultaneous ones share a column. So do the payoffs."""
    columns: dict[Box, int] = {}
    for box, lane in lanes.items():
        earlier = [other for other in columns if other[0] != "payoff"]
        if box[0] == "decision":
            earlier = [other for other in earlier if (other, box) in arrows or lanes[other] == lane]
        columns[box] = max((columns[other] + 1 for other in earlier), default=0)
    return columns


def picture(arrays: Arrays) -> Figure:
    """The model's draws, decisions and payoffs, in a lane for each player."""
    lanes, arrows = _wiring(arrays)
    rows = [lane for lane in dict.fromkeys(("nature", *arrays.players)) if lane in lanes.values()]
    columns = _columns(lanes, arrows)
    places = {box: (columns[box], rows.index(lane)) for box, lane in lanes.items()}
    traces: list[dict[str, object]] = []
    for kind, (symbol, colour) in _LOOKS.items():
        if own := [box for box in lanes if box[0] == kind]:
            x, y = zip(*map(places.get, own), strict=True)
            labels = {"text": [name for _, name in own], "textposition": "bottom center", "hoverinfo": "text"}
            marker = {"symbol": symbol, "color": colour, "size": 26}
            traces.append({"name": kind, "x": x, "y": y, "mode": "markers+text", "marker": marker} | labels)
    look = {"axref": "x", "ayref": "y", "arrowhead": 2, "arrowcolor": "#666", "standoff": 18, "startstandoff": 18}
    layout = {
        "annotations": [
            look | dict(zip(("ax", "ay", "x", "y"), places[a] + places[b], strict=True)) for a, b in arrows
        ],
        "xaxis": {"visible": False, "range": [-0.6, max(columns.values()) + 0.6]},
        "yaxis": {
            "tickvals": list(range(len(rows))),
            "ticktext": rows,
            "title": {"text": "player"},
            "zeroline": False,
            "range": [len(rows) - 0.4, -0.5],
        },
        "height": 50 + 90 * len(rows),
    }
    note = "Play runs from left to right. An arrow shows what a decision knows; other earlier moves are hidden from it."
    if arrays.stages != 1:
        times = f"{arrays.stages:,} times" if arrays.stages else "for ever"
        note += f" The stage is played {times}."
    return Figure(title="The model", note=note, traces=tuple(traces), layout=layout, wide=True)
