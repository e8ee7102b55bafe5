"""The bundled models. Each gives a game and, by name, some profiles; the first is the default."""

from collections.abc import Callable

from tatonne.games.open.chances import uniform
from tatonne.games.open.model import Game, game, markov
from tatonne.games.open.strategies import Profile
from tatonne.games.open.tracing import Play

Example = tuple[Game, dict[str, Profile]]
_DILEMMA = {"CC": 3, "CD": 0, "DC": 5, "DD": 1}


def ultimatum(pie: int = 10) -> Example:
    """One player offers a share of the pie. If the other refuses it, neither gets anything."""

    @game
    def ultimatum(g: Play) -> None:
        offer = g.decide("offer", player="proposer", actions=range(1, pie + 1))
        accepts = g.decide("accept", player="responder", actions=(True, False), sees=offer)
        g.pay("proposer", accepts * (pie - offer))
        g.pay("responder", accepts * offer)

    fair = {"offer": pie // 2, "accept": lambda offer: offer >= pie // 2}
    return ultimatum(), {"greedy": {"offer": 1, "accept": True}, "fair": fair}


def auction(first_price: bool = False) -> Example:
    """Two bidders with private values bid once. The winner pays the second price, or the first."""

    def bidder(g: Play, player: str) -> tuple[int, int]:
        value = g.chance("value", uniform(range(0, 101, 20)))
        return value, g.decide("bid", player=player, actions=range(0, 101, 10 if first_price else 20), sees=value)

    @game(players=("A", "B", "seller"))
    def sealed_bid_auction(g: Play) -> None:
        values, bids = zip(*(bidder(g.part(player), player) for player in "AB"), strict=True)
        winner = g.chance("winner", uniform(i for i in (0, 1) if bids[i] == max(bids)))
        price = max(bids) if first_price else min(bids)
        g.pay("AB"[winner], values[winner] - price)
        g.pay("seller", price)

    return sealed_bid_auction(), {"truthful": {"bid": lambda v: v}, "half": {"bid": lambda v: v // 2}}


def repeated_dilemma(discount: float = 0.9, stages: int | None = None) -> Example:
    """The prisoner's dilemma, played again and again. The state is the last round's moves."""

    def stage(g: Play, last: str) -> str:
        moves = "".join(g.decide(f"{player}/move", player=player, actions="CD") for player in "AB")
        g.pay("A", _DILEMMA[moves])
        g.pay("B", _DILEMMA[moves[::-1]])
        return moves

    return markov(stage, start="CC", discount=discount, stages=stages, title="Repeated dilemma"), {
        "grim": {"move": lambda last: "C" if last == "CC" else "D"},
        "tit-for-tat": {"A/move": lambda last: last[1], "B/move": lambda last: last[0]},
        "defect": {"move": "D"},
    }


def ecological_dilemma(discount: float = 0.9) -> Example:
    """Barfuss's public good, which defection can degrade."""

    def stage(g: Play, state: str) -> str:
        helps = {p: g.decide(f"{p}/move", player=p, actions="CD") == "C" for p in "AB"}
        share = sum(helps.values()) / 2
        healthy = 1 - 0.2 * (1 - share) if state == "prosperous" else 0.1 * share
        following = g.chance("ecosystem", {"prosperous": healthy, "degraded": 1 - healthy})
        for player in "AB":
            g.pay(player, 6 * share - 5 * helps[player] if state == following == "prosperous" else -4)
        return following

    return markov(stage, start="prosperous", discount=discount, title="Ecological dilemma"), {
        "cooperate": {"move": "C"},
        "repair": {"move": lambda state: "D" if state == "prosperous" else "C"},
        "defect": {"move": "D"},
    }


EXAMPLES: dict[str, Callable[..., Example]] = {
    "ultimatum": ultimatum,
    "auction": auction,
    "repeated-dilemma": repeated_dilemma,
    "ecological-dilemma": ecological_dilemma,
}
