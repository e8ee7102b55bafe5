"""A traced game in the algebra: each node is a decision or nature, followed by a branch for each option."""

from collections.abc import Iterator

from tatonne.core.errors import InputError
from tatonne.games.open import parts
from tatonne.games.open.algebra import OpenGame, Sequential
from tatonne.games.open.tracing import Node

_MOST_MOVES = 150
"""Branches nest, and are played by recursion."""


def as_open(root: Node) -> OpenGame:
    """The tree under a traced node, rebuilt from the algebra's parts."""
    if len(root.history) >= _MOST_MOVES:
        raise InputError(f"open() has a limit of {_MOST_MOVES} moves on a path. Use check() for a deeper game.")
    return Sequential(tuple(_from_node(root)))


def _from_node(node: Node) -> Iterator[OpenGame]:
    yield from (parts.pay(player, amount) for player, amount in node.ledger.credits.items())
    yield from (parts.discount(factor, player) for player, factor in node.ledger.factors.items())
    if not node.options:
        yield parts.function(lambda _: node.seen)
        return
    if node.chances:
        yield parts.nature(dict(zip(node.options, node.chances, strict=True)), node.name)
    else:
        yield parts.lens(lambda _: node.history, lambda *_: None)
        yield parts.decision(node.name, node.options, player=node.player, sees=lambda _: node.seen)
        yield parts.backward(lambda _: None)
    following = {option: as_open(child) for option, child in zip(node.options, node.children, strict=True)}
    yield parts.branch(following.__getitem__)
