"""A network is composed with `@` from flights, markets and the itineraries that join them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Annotated

from pydantic import Field

from tatonne.core.errors import InputError, suggest
from tatonne.core.spec import NonNegative, Positive, Spec, explained

Name = Annotated[str, Field(min_length=1)]
Fares = Annotated[tuple[Positive, ...], Field(min_length=1, max_length=100)]


class Leg(Spec):
    """One flight."""

    airline: Name
    """Who flies it."""
    name: Name
    """By which itineraries refer to it."""
    seats: Annotated[int, Field(ge=0, le=10_000)]
    """For sale at the start of the season."""


class Market(Spec):
    """A customer buys an itinerary with logit utility (quality · (1 + growth · season gone) − fare) / scale."""

    name: Name
    """By which itineraries refer to it."""
    arrival: NonNegative
    """Expected customers in a period."""
    scale: Positive
    """In money. The larger it is, the less a fare matters."""
    fares: Fares | None = None
    """The fares that may be posted."""
    growth: float = 0.0
    """How much quality gains over the season, as a fraction."""


class Itinerary(Spec):
    """One airline's way of serving a market."""

    airline: Name
    """Who sells it."""
    market: Name
    """The name of the market that it serves."""
    legs: Annotated[tuple[Name, ...], Field(min_length=1)]
    """The names of the legs on which it takes a seat."""
    quality: float
    """In money: the fare at which, alone and early in the season, it wins half the customers."""
    fares: Fares | None = None
    """By default the market's."""


class Network(Spec):
    """Flights, markets, and the itineraries that join them.

    Any part of a network is a network. Parts join with `@`, and meet where their names agree.

    Example:
        >>> from tatonne.competition import flight, itinerary, market
        >>> rome = market("Rome", arrival=0.5, scale=30, fares=[80, 140])
        >>> (rome @ itinerary("Red", "Rome", flight("Red", "LIS-FCO", seats=2), quality=130)).airlines
        ('Red',)
    """

    legs: tuple[Leg, ...] = ()
    """The flights, each with its airline and seats."""
    markets: tuple[Market, ...] = ()
    """The trips that customers want."""
    itineraries: tuple[Itinerary, ...] = ()
    """What each airline sells in each market."""

    def __matmul__(self, other: "Network") -> "Network":
        """Both together. A leg or market that both describe alike is shared."""
        return Network(**{name: tuple(dict.fromkeys(own + getattr(other, name))) for name, own in self})

    @property
    def airlines(self) -> tuple[str, ...]:
        """Their names, in the order of their first legs."""
        return tuple(dict.fromkeys(leg.airline for leg in self.legs))

    def fares_of(self, itinerary: Itinerary) -> tuple[float, ...]:
        """Look up the fares that an itinerary may post.

        Args:
            itinerary: One of this network's.

        Returns:
            Its own fares or else its market's, in rising order.
        """
        market = next(market for market in self.markets if market.name == itinerary.market)
        if not (fares := itinerary.fares or market.fares):
            raise InputError(f"{itinerary.airline} has no fares in market {market.name!r}. List some.")
        return tuple(sorted(set(fares)))

    def require_whole(self) -> None:
        """Refuse a network with loose ends."""
        if not self.itineraries:
            raise InputError("the network has no itineraries. Add legs, markets and itineraries.")
        _require_once(f"airline {name.lower()!r}, in some letter case," for name in self.airlines)
        _require_once(f"{leg.airline}'s leg {leg.name!r}" for leg in self.legs)
        _require_once(f"market {market.name.lower()!r}, in some letter case," for market in self.markets)
        _require_once(f"{each.airline}'s itinerary {each.legs} in {each.market!r}" for each in self.itineraries)
        markets = [market.name for market in self.markets]
        for each in self.itineraries:
            owner = f"{each.airline}'s itinerary in {each.market!r}"
            flown = [leg.name for leg in self.legs if leg.airline == each.airline]
            _require_once(f"leg {leg!r} of {owner}" for leg in each.legs)
            for kind, names, known in (
                ("airline", [each.airline], self.airlines),
                ("market", [each.market], markets),
                ("leg", each.legs, flown),
            ):
                if unknown := [name for name in names if name not in known]:
                    raise InputError(f"{owner} names an unknown {kind} {unknown[0]!r}. {suggest(unknown[0], known)}")


def _require_once(things: Iterable[str]) -> None:
    if repeated := [thing for thing, times in Counter(things).items() if times > 1]:
        raise InputError(f"{repeated[0]} is given twice. Keep one.")


def _ladder(fares: Sequence[float] | None) -> tuple[float, ...] | None:
    return None if fares is None else tuple(fares)


def flight(airline: str, name: str, seats: int) -> Network:
    """Make a network of one flight.

    Args:
        airline: Who flies it.
        name: By which itineraries refer to it.
        seats: For sale at the start of the season.

    Returns:
        The network.
    """
    with explained(f"flight {name!r}"):
        return Network(legs=(Leg(airline=airline, name=name, seats=seats),))


def market(
    name: str, *, arrival: float, scale: float, fares: Sequence[float] | None = None, growth: float = 0.0
) -> Network:
    """Make a network of one market.

    Args:
        name: By which itineraries refer to it.
        arrival: Expected customers in a period.
        scale: Of the logit choice, in money. The larger it is, the less a fare matters.
        fares: Those that may be posted, unless an itinerary has its own.
        growth: How much quality gains over the season, as a fraction.

    Returns:
        The network.
    """
    with explained(f"market {name!r}"):
        return Network(markets=(Market(name=name, arrival=arrival, scale=scale, fares=_ladder(fares), growth=growth),))


def itinerary(
    airline: str, market: str, *flights: Network, quality: float, fares: Sequence[float] | None = None
) -> Network:
    """Make a network in which flights are sold as one trip.

    Args:
        airline: Who sells it.
        market: The name of the market that it serves.
        *flights: From `flight`. A sale takes a seat on each.
        quality: In money: the fare at which, alone and early in the season, it wins half the customers.
        fares: Those that it may post; by default the market's.

    Returns:
        The network, with the flights in it.
    """
    legs = tuple(leg for each in flights for leg in each.legs)
    with explained(f"itinerary in {market!r}"):
        trip = Itinerary(
            airline=airline, market=market, legs=tuple(x.name for x in legs), quality=quality, fares=_ladder(fares)
        )
    return Network(legs=legs, itineraries=(trip,))
