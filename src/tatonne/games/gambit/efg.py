"""Gambit's extensive format: nodes depth first, each parent before its children."""

from fractions import Fraction

from tatonne.games.extensive_form import ExtensiveForm
from tatonne.games.gambit.tokens import Tokens
from tatonne.games.trees.nodes import CHANCE, InformationSet, Node

_DEEPEST = 2000
_ROUNDING = Fraction(1, 10**5)
"""Old files spell a third as 0.333333."""


def parse_efg(text: str) -> ExtensiveForm:
    """Read a tree in Gambit's `.efg` format. A repeated information set or outcome may leave out its description.

    Args:
        text: The file's contents.

    Returns:
        The tree, with exact payoffs.

    Raises:
        InputError: With the line and the cause, if the text is malformed.
    """
    tokens = Tokens(text)
    title, players = tokens.header("EFG", "2")
    tokens.optional_string()
    reader = _NodeReader(tokens, len(players))
    root = reader.node()
    path = [root]
    while path:
        parent = path[-1]
        if parent.decision is None or len(parent.children) == len(parent.decision.actions):
            path.pop()
        elif len(path) > _DEEPEST:
            tokens.fail(f"the tree is more than {_DEEPEST:,} moves deep. Write a repeated part as a stage of markov()")
        else:
            parent.children.append(reader.node())
            path.append(parent.children[-1])
    tokens.end("the tree's last leaf")
    return ExtensiveForm(title, players, root)


class _NodeReader:
    def __init__(self, tokens: Tokens, players: int) -> None:
        self.tokens, self.players = tokens, players
        self.decisions: dict[tuple[int, int], InformationSet] = {}
        self.outcomes: dict[int, tuple[Fraction, ...]] = {}

    def node(self) -> Node:
        kind = self.tokens.word("a node (c, p or t) for every action", "C", "P", "T")
        self.tokens.string("the node's name")
        if kind == "T":
            return Node(None, self._outcome())
        player = CHANCE if kind == "C" else self.tokens.count("a player", 1, self.players) - 1
        return Node(self._decision(player), self._outcome())

    def _decision(self, player: int) -> InformationSet:
        tokens, start = self.tokens, self.tokens.position
        number, name = tokens.count("an information set"), tokens.optional_string()
        known = self.decisions.get((player, number))
        if tokens.next != "{":
            return known or tokens.fail(f"information set {number} is new, so it needs its actions", start)

        def action() -> tuple[str, Fraction]:
            label = tokens.string("'}' or an action's name")
            return label, tokens.number("a probability") if player == CHANCE else Fraction(1)

        listed = tokens.braced("the actions", action)
        if not listed:
            tokens.fail(f"information set {number} has no actions", start)
        total = sum((weight for _, weight in listed), Fraction(0))
        if any(weight < 0 for _, weight in listed):
            tokens.fail("a probability is negative", start)
        if player == CHANCE and abs(total - 1) > _ROUNDING:
            tokens.fail(f"chance's probabilities add up to {total}, not 1", start)
        actions = tuple(label or str(i + 1) for i, (label, _) in enumerate(listed))
        chances = tuple(weight / total for _, weight in listed) if player == CHANCE else ()
        decision = InformationSet(player, number, known.name if known else name, actions, chances)
        if known and (known.actions, known.probabilities) != (actions, chances):
            tokens.fail(f"information set {number} was given different actions earlier", start)
        return self.decisions.setdefault((player, number), decision)

    def _outcome(self) -> tuple[Fraction, ...] | None:
        tokens, start = self.tokens, self.tokens.position
        number = tokens.count("an outcome")
        tokens.optional_string()
        if tokens.next == "{":
            tokens.position += 1
            payoffs = tokens.payoffs(self.players)
            if not number and any(payoffs):
                tokens.fail("outcome 0 means no payoffs. Number this outcome from 1", start)
            if self.outcomes.setdefault(number, payoffs) != payoffs:
                tokens.fail(f"outcome {number} was given different payoffs earlier", start)
        elif number and number not in self.outcomes:
            tokens.fail(f"outcome {number} is new, so it needs its payoffs", start)
        return self.outcomes.get(number)
