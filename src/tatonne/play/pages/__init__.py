"""What a person is told and shown in each kind of world. Each page has a script of the same name in `static`."""

from pkgutil import resolve_name

from tatonne.core.kinds import name_of
from tatonne.play.pages.generic import Page

_MADE_FOR = {
    "query-market": "market:MarketPage",
    "game-learning": "games:GamePage",
    "auction": "auctions:AuctionPage",
    "gather-trade-build": "tax:TaxPage",
}
"""By kind of world. They are named and not imported, so that a sitting loads only its own domain."""


def page_for(world: object) -> type[Page]:
    """The page made for a world or for a class that it extends, or else the generic one."""
    made = (_MADE_FOR[kind] for kind in map(name_of, type(world).__mro__) if kind in _MADE_FOR)
    return resolve_name(f"{__name__}.{next(made, 'generic:Page')}")
