"""The query market's page: post a price, and see sales and profit."""

from math import ceil, log10

from tatonne.core.contracts import Role
from tatonne.core.plan import Plan
from tatonne.play.pages.generic import Page
from tatonne.play.settings import Wording

_INSTRUCTIONS = """You sell answers to queries. In each round you post a price for one query, as does every other \
seller, and buyers are then shared out among you.

A lower price tends to sell more, and earns less on each sale. Buyers have a budget that you are not told, and sales \
vary by chance. Your profit is what buyers pay you, less your cost of serving them."""


class MarketPage(Page):
    """Prices such as 0.000002 are hard to type, so money is shown in points, of which a price is a few."""

    def __init__(self, plan: Plan, steps: int, head_start: int | None) -> None:
        super().__init__(plan, steps, head_start)
        # The agents' own starting prices set the unit. The budget would give away what sellers must find out.
        self._starts = [_starting_price(group.agent) for group in self.seated.agents for _ in range(group.count)]
        lowest = min(filter(None, self._starts), default=1.0)
        self.scale = 1000.0 ** max(ceil(-log10(lowest * 10) / 3), 0)

    def script(self, role: Role) -> str:
        return "market"

    def wording(self, role: Role) -> Wording:
        own = Wording(title="seller", instructions=_INSTRUCTIONS, action="Your price for one query", reward="Profit")
        return super().wording(role).over(own)

    def setup(self, role: Role, place: int) -> dict[str, object]:
        return {"start_price": self._starts[place]}


def _starting_price(agent: object) -> float | None:
    price = getattr(agent, "start_price", None) or getattr(agent, "price", None)
    return price if isinstance(price, int | float) else None
