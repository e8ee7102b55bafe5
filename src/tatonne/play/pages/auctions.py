"""A sealed-bid auction's page: see your value, and bid."""

from tatonne.core.contracts import Role
from tatonne.mechanisms.auctions import Auction
from tatonne.play.pages.generic import Page
from tatonne.play.settings import Wording

_VALUES = """In each round one item is auctioned among {bidders} bidders. {values} Everyone makes one sealed bid. \
The highest wins, and a tie is settled by chance."""
_DRAWN = """Its value to you is drawn afresh, evenly from {lowest:g} to {highest:g} points. Each bidder has a value of \
their own, and knows only that one."""
_COMMON = "It is worth {highest:g} points to each of you."
_RULES = {
    "first-price": "The winner pays their own bid, and earns their value less that. The others pay nothing.",
    "second-price": "The winner pays the next highest bid, and earns their value less that. The others pay nothing.",
    "all-pay": "Everyone pays their own bid, win or lose. Only the winner gets their value.",
}
_RESERVE = "A bid under {reserve:g} points is void, and costs nothing. The winner never pays less than that."


class AuctionPage(Page):
    """Values run up to 1, which is shown as 100 points."""

    scale = 100.0

    @property
    def _auction(self) -> Auction:
        return self.seated.world

    def script(self, role: Role) -> str:
        return "auctions"

    def wording(self, role: Role) -> Wording:
        auction, scale = self._auction, self.scale
        values = (_DRAWN if auction.lowest_value < 1 else _COMMON).format(
            lowest=auction.lowest_value * scale, highest=scale
        )
        rules = [_VALUES.format(bidders=auction.bidders, values=values), _RULES[auction.rule]]
        rules += [_RESERVE.format(reserve=auction.reserve * scale)] if auction.reserve else []
        choices = tuple(f"{scale * amount:.4g}" for amount in self._amounts())
        own = Wording(instructions="\n\n".join(rules), action="Your bid", reward="Profit", choices=choices)
        return super().wording(role).over(own)

    def setup(self, role: Role, place: int) -> dict[str, object]:
        return {"rule": self._auction.rule, "reserve": self._auction.reserve, "amounts": self._amounts()}

    def _amounts(self) -> list[float]:
        """What each choice bids, where bids lie on a grid."""
        grid = self._auction.grid or 0
        return [(choice + 1) / (grid + 1) for choice in range(grid)]
