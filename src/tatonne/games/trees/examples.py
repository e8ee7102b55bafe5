"""The poker games on which tree solvers are usually tried."""

from collections.abc import Sequence
from fractions import Fraction
from functools import cache
from typing import NamedTuple

from tatonne.games.extensive_form import ExtensiveForm
from tatonne.games.trees.nodes import CHANCE, InformationSet, Node


class _Hand(NamedTuple):
    stakes: tuple[int, ...]
    """What each player has put in the pot."""
    waiting: tuple[int, ...]
    """Who must still act in this round, in order."""
    playing: tuple[int, ...]
    """Who has not folded."""
    round: int = 0
    raises: int = 0
    history: tuple[str, ...] = ()


class _Poker:
    """Limit poker with an ante of 1 and one private card each. A public card comes before the second round."""

    def __init__(self, players: int, deck: Sequence[str], bets: Sequence[int], most_raises: int) -> None:
        self.players, self.deck, self.bets, self.most_raises = players, deck, bets, most_raises
        self.decisions: dict[tuple[int, str], InformationSet] = {}
        self.outcome = cache(self._outcome)

    def tree(self, title: str) -> ExtensiveForm:
        everyone = tuple(range(self.players))
        root = self._deal((), _Hand((1,) * self.players, everyone, everyone))
        return ExtensiveForm(title, tuple(f"Player {player + 1}" for player in everyone), root)

    def _deal(self, cards: tuple[str, ...], hand: _Hand) -> Node:
        left = tuple(card for card in self.deck if card not in cards)
        draw = InformationSet(CHANCE, 0, "deal", left, (Fraction(1, len(left)),) * len(left))
        following = self._deal if len(cards) + 1 < self.players else self._bet
        return Node(draw, None, [following((*cards, card), hand) for card in left])

    def _bet(self, cards: tuple[str, ...], hand: _Hand) -> Node:
        if len(hand.playing) == 1 or (not hand.waiting and hand.round + 1 == len(self.bets)):
            return Node(None, self.outcome(hand.stakes, self._winners(cards, hand.playing)))
        if not hand.waiting:
            return self._deal(cards, hand._replace(waiting=hand.playing, round=hand.round + 1, raises=0))
        player, moves = hand.waiting[0], self._moves(hand)
        seen = " ".join((cards[player], *cards[self.players :], *hand.history))
        new = InformationSet(player, len(self.decisions) + 1, seen, tuple(moves))
        after = [each._replace(history=(*hand.history, move)) for move, each in moves.items()]
        return Node(self.decisions.setdefault((player, seen), new), None, [self._bet(cards, each) for each in after])

    def _moves(self, hand: _Hand) -> dict[str, _Hand]:
        player, highest = hand.waiting[0], max(hand.stakes)
        others = tuple(other for other in hand.playing if other != player)

        def staking(amount: int) -> tuple[int, ...]:
            return (*hand.stakes[:player], amount, *hand.stakes[player + 1 :])

        moves = {"fold": hand._replace(waiting=hand.waiting[1:], playing=others)} if hand.raises else {}
        moves["call" if hand.raises else "check"] = hand._replace(waiting=hand.waiting[1:], stakes=staking(highest))
        if hand.raises < self.most_raises:
            in_turn = tuple(sorted(others, key=lambda other: (other - player) % self.players))
            raised = hand._replace(waiting=in_turn, stakes=staking(highest + self.bets[hand.round]))
            moves["raise" if hand.raises else "bet"] = raised._replace(raises=hand.raises + 1)
        return moves

    def _winners(self, cards: tuple[str, ...], playing: tuple[int, ...]) -> tuple[int, ...]:
        """A pair with the public card wins, and otherwise the highest rank."""
        ranks = [int(card.rstrip("ab")) for card in cards]
        strengths = {player: (ranks[player] in ranks[self.players :], ranks[player]) for player in playing}
        return tuple(player for player in playing if strengths[player] == max(strengths.values()))

    @staticmethod
    def _outcome(stakes: tuple[int, ...], winners: tuple[int, ...]) -> tuple[Fraction, ...]:
        share = Fraction(sum(stakes), len(winners))
        return tuple(share * (player in winners) - stake for player, stake in enumerate(stakes))


def kuhn_poker(players: int = 2, cards: int | None = None) -> ExtensiveForm:
    """Build Kuhn's poker, which has one round with one bet.

    Args:
        players: How many.
        cards: In the deck; by default one more than there are players.

    Returns:
        The tree.
    """
    deck = [str(rank + 1) for rank in range(cards or players + 1)]
    return _Poker(players, deck, bets=[1], most_raises=1).tree("Kuhn poker")


def leduc_poker(ranks: int = 3) -> ExtensiveForm:
    """Build Leduc hold'em, which has two rounds with up to two raises, of 2 and then of 4.

    Args:
        ranks: In each of the two suits, a and b.

    Returns:
        The tree.
    """
    deck = [f"{rank + 1}{suit}" for rank in range(ranks) for suit in "ab"]
    return _Poker(2, deck, bets=[2, 4], most_raises=2).tree("Leduc poker")
