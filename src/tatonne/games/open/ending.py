"""Whether a game with no last stage and no discount is sure to end, so that its total payoffs exist."""

from collections import defaultdict
from collections.abc import Container, Hashable, Sequence

from tatonne.core.errors import InputError, brief
from tatonne.games.open.survey import Survey
from tatonne.games.open.tracing import Node


def require_an_end(survey: Survey) -> None:
    """Refuse a game in which the players together could stay among some states for ever."""
    sources: defaultdict[Hashable, list[Hashable]] = defaultdict(list)
    for state, nodes in survey.trees.items():
        for following in {node.seen for node in nodes if not node.options}:
            sources[following].append(state)
    endless, doubtful = dict.fromkeys(survey.trees), list(survey.trees)
    while doubtful:
        state = doubtful.pop()
        if state in endless and not _can_stay(survey.trees[state], endless):
            del endless[state]
            doubtful += sources[state]
    if endless:
        raise InputError(
            f"discount = 1, but from state {brief(next(iter(endless)))} play can go on for ever. Give a discount "
            "below 1 or stages=N, or let every way of playing reach END."
        )


def _can_stay(nodes: Sequence[Node], states: Container[Hashable]) -> bool:
    """Whether some choice of moves in this stage leads only to these states, whatever chance does."""
    stays: dict[Node, bool] = {}
    for node in reversed(nodes):
        if node.chances:
            stays[node] = all(stays[child] for child, chance in zip(node.children, node.chances, strict=True) if chance)
        else:
            stays[node] = any(stays[child] for child in node.children) if node.options else node.seen in states
    return stays[nodes[0]]
