"""The picture of a tree, with one equilibrium's play."""

from collections.abc import Mapping, Sequence

from tatonne.core.panels import Figure
from tatonne.games.extensive_form import ExtensiveForm
from tatonne.games.trees.nodes import CHANCE, InformationSet, Node, Number

_MOST_ROWS = 70
"""Each leaf, and each node at which a large tree is cut off, takes a row."""
_MOST_LEVELS = 12
_ROW_PIXELS = 26
_PLAYED = {"name": "played", "mode": "lines", "line": {"color": "#222", "width": 2}, "hoverinfo": "skip"}
_UNPLAYED = _PLAYED | {"name": "never played", "line": {"color": "#bbb", "width": 1, "dash": "dot"}}
_WORDS = {"mode": "text", "showlegend": False, "hoverinfo": "skip", "cliponaxis": False, "textfont": {"size": 11}}
Places = dict[Node, tuple[int, float]]


def tree_picture(title: str, tree: ExtensiveForm, behaviour: Mapping[InformationSet, Sequence[Number]]) -> Figure:
    """The root is at the left. Each branch has its move's name and probability, and each leaf its payoffs."""
    places = _layout(tree.root)
    totals: dict[Node, tuple[Number, ...]] = {tree.root: tree.root.payoffs or (0,) * len(tree.players)}
    branches: dict[bool, list[tuple[float | None, float | None]]] = {True: [], False: []}
    moves, ends, movers = [], [], dict[int, list[tuple[object, ...]]]()
    for node, (x, y) in places.items():
        if (decision := node.decision) is None:
            ends.append((x, y, " " + ", ".join(map(_short, totals[node]))))
            continue
        label = decision.name or ("" if decision.player == CHANCE else f"set {decision.number}")
        movers.setdefault(decision.player, []).append((x, y, label))
        if node.children[0] not in places:
            ends.append((x, y, "   …"))
            continue
        for move, (child, share) in enumerate(
            zip(node.children, decision.probabilities or behaviour[decision], strict=True)
        ):
            paid = child.payoffs or (0,) * len(tree.players)
            totals[child] = tuple(before + more for before, more in zip(totals[node], paid, strict=True))
            row = places[child][1]
            branches[bool(share > 1e-9)] += [(x, y), (x, row), (x + 1, row), (None, None)]
            name = decision.actions[move] if decision.actions else ""
            moves.append((x, row, f" {name}" + (f": {_short(share)}" if 1e-9 < share < 1 - 1e-9 else "")))
    traces = [_trace(branches[False]) | _UNPLAYED, _trace(branches[True]) | _PLAYED]
    traces += [
        _trace(moves) | _WORDS | {"textposition": "top right"},
        _trace(ends) | _WORDS | {"textposition": "middle right"},
    ]
    for player, points in sorted(movers.items()):
        name = "chance" if player == CHANCE else tree.players[player]
        traces.append(_trace(points) | {"name": name, "mode": "markers", "marker": {"size": 10}, "hoverinfo": "text"})
    depth = max(x for x, _ in places.values())
    layout = {
        "xaxis": {"visible": False, "range": [-0.1, 1.15 * depth + 0.2]},
        "yaxis": {"visible": False, "range": [len(ends), -1]},
        "height": 80 + _ROW_PIXELS * len(ends),
        "margin": {"l": 10, "r": 10, "t": 10, "b": 10},
        "hovermode": "closest",
        "showlegend": True,
    }
    note = "Point at a node for its information set." + (
        " The tree goes on at each …" if len(places) < len(tree.nodes) else ""
    )
    return Figure(title=title, note=note, traces=tuple(traces), layout=layout, wide=True)


def _layout(root: Node) -> Places:
    """Depth and row for as many levels as fit, parents first. A parent is midway between its outer children."""
    depths, level, rows = {root: 0}, [root], 1
    for depth in range(1, _MOST_LEVELS + 1):
        rows += sum(len(node.children) - 1 for node in level if node.children)
        if rows > _MOST_ROWS:
            break
        level = [child for node in level for child in node.children]
        depths |= dict.fromkeys(level, depth)
    heights: dict[Node, float] = {}
    free_rows = iter(range(_MOST_ROWS))

    def place(node: Node) -> float:
        below = [place(child) for child in node.children if child in depths]
        heights[node] = (below[0] + below[-1]) / 2 if below else next(free_rows)
        return heights[node]

    place(root)
    return {node: (depth, heights[node]) for node, depth in depths.items()}


def _short(number: Number) -> str:
    """A fraction as it stands, if that is short."""
    return str(number) if not isinstance(number, float) and len(str(number)) <= 7 else f"{float(number):.3g}"


def _trace(points: Sequence[tuple[object, ...]]) -> dict[str, object]:
    columns = map(list, zip(*points, strict=True))
    return {"x": [], "y": []} | dict(zip(("x", "y", "text"), columns, strict=False))
