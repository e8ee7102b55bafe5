"""Everything on sale at a venue: keeping the list, choosing prices, and seeing that they are posted."""

from collections.abc import Iterable, Mapping

from tatonne.live.clock import Clock
from tatonne.live.logs import log, redact
from tatonne.live.products import choice
from tatonne.live.products.ledger import Purpose
from tatonne.live.products.opening import Opener
from tatonne.live.products.product import Product, is_same_price
from tatonne.live.products.terms import Rules
from tatonne.live.requests import ServiceError
from tatonne.live.settings import Settings
from tatonne.live.state.orders import Order, Orders
from tatonne.live.state.rows import Timing, Window
from tatonne.live.state.store import Saved
from tatonne.live.venues.venue import Author, Listing, Reading, Sales, Venue

MOST_PRODUCTS = 10_000
_REFUSING = "most receipts are refused. Check the sender's escrow and the deny list, the clock, and --receipt-cap"
_CONTESTED = "a tatonne with another state is pricing it"
_UNSEEN = "its series vanished from the metrics, so its last window was not measured"


class Portfolio:
    """All the products on sale. The daemon calls its methods in about this order, and saves the state between them."""

    def __init__(self, settings: Settings, rules: Rules, opener: Opener, venue: Venue, clock: Clock) -> None:
        self._settings, self._rules, self._opener, self._venue, self._clock = settings, rules, opener, venue, clock
        self._secrets = settings.secrets()
        self.products: dict[str, Product] = {}
        self.last_posted = clock.now()
        self._listings: dict[str, Listing] = {}
        self._listing_problem = ""
        """While it is set, the listings are from before."""
        self._just_posted: dict[str, float] = {}
        self._has_listed = False

    @property
    def problem(self) -> str:
        """What is wrong with the list as a whole."""
        if problem := self._listing_problem or self._venue.problem:
            return problem
        if self._has_listed and self._rules.only and not self._rules.only & self._listings.keys():
            return "nothing that --only names is on sale"
        return ""

    async def refresh(self, is_thorough: bool = True) -> None:
        """Ask the venue for the prices in force; and, if `is_thorough`, for what is on sale."""
        try:
            listings = await self._venue.listings(is_thorough)
        except ServiceError as error:
            self._listing_problem = f"cannot read the prices in force: {error}"
            return
        wanted = [name for name in listings if self._rules.includes(name)]
        if len(wanted) > MOST_PRODUCTS > len(self._listings):
            log.warning("there are %d products, and only the first %d are priced", len(wanted), MOST_PRODUCTS)
        wanted.sort(key=lambda name: name not in self.products and name not in self._settings.start_prices)
        self._listings = {name: listings[name] for name in wanted[:MOST_PRODUCTS]}
        self._listing_problem, self._has_listed = "", True
        for name in self.products.keys() & self._listings:
            self.products[name].see(self._listings[name], self._clock.date())

    def newcomers(self) -> list[str]:
        """With those whose price someone changed before the daemon ever wrote it: that is now their old price."""
        new = [name for name in self._listings if name not in self.products]
        return new + [name for name, each in self.products.items() if each.was_repriced and not choice.obstacle(each)]

    def leavers(self) -> list[str]:
        return [name for name in self.products if name not in self._listings]

    def take_on(self, saved: Mapping[str, Saved]) -> None:
        for name, what in saved.items():
            product = self.products[name] = self._opener.open(name, self._listings[name], what, self._clock.date())
            product.see(self._listings[name], self._clock.date())
            if why := choice.obstacle(product):
                log.warning("%s is measured and left alone: %s", name, why)
        log.info("%d more on sale, %d in all", len(saved), len(self.products))

    async def let_go(self, names: Iterable[str]) -> None:
        """A deployment whose allocation has closed may get another, so it is left at a price that has sold."""
        leavers = [self.products.pop(name) for name in names]
        for name, cause in (await self._leave(leavers, is_final=True)).items():
            log.warning("%s is no longer on sale, and keeps its last price: %s", name, cause)

    def prices_in_force(self) -> dict[str, float | None]:
        """None where that is not known."""
        is_known = not self._listing_problem
        return {name: product.listing.price if is_known else None for name, product in self.products.items()}

    def choose_prices(self, orders: Orders, cycle: int) -> dict[str, float]:
        """Decide every product's price, and return those that need writing."""
        prices = {}
        for name, product in self.products.items():
            price, product.ledger.purpose, product.ledger.note = self._choice_for(product, orders.of(name), cycle)
            product.chosen = price
            # After a failure it writes even a price that is in force, to learn when writes work again.
            if price is not None and (product.write_problem or not is_same_price(price, product.listing.price)):
                prices[name] = price
            elif product.ledger.purpose in (Purpose.LEFT_ALONE, Purpose.PAUSED):
                product.write_problem = ""
            self._sum_up(product)
        return prices

    def _choice_for(self, product: Product, order: Order | None, cycle: int) -> choice.Choice:
        if order and order.kind == "resume":
            product.resume(order.cycle)
        chosen = choice.choose(product, order)
        if self._settings.approve and not self._settings.dry_run:
            chosen = choice.subject_to_approval(product, chosen, order, cycle, self._clock.date())
        else:
            product.ledger.proposal = None
        if self._settings.dry_run and chosen.price is not None:
            return choice.Choice(None, Purpose.HELD, f"It would ask {chosen.price:.4g}.")
        # Without a fresh listing, what is there now could not be saved first.
        return chosen._replace(price=None) if self._listing_problem and not product.is_ours else chosen

    def prepare(self, prices: Mapping[str, float]) -> list[str]:
        """Record what is about to be written. Returns the products whose original price has to be saved first."""
        taken = [name for name in prices if not self.products[name].is_ours]
        for name in taken:
            product = self.products[name]
            if product.listing.author is not Author.RIVAL or not product.touched:
                product.original = product.listing.own
            product.touched = True
        for name, price in prices.items():
            product = self.products[name]
            product.ledger.price = None  # either may be in force, should the daemon die now
            if product.daily_limit:
                product.ledger.daily.note(price, self._clock.date(), product.daily_limit)
        return taken

    async def post(self, prices: Mapping[str, float]) -> None:
        failures = await self._publish({name: (self.products[name], price) for name, price in prices.items()})
        self._just_posted = {name: price for name, price in prices.items() if name not in failures}
        self.last_posted = self._clock.now()

    async def _publish(self, prices: Mapping[str, tuple[Product, float]], is_final: bool = False) -> dict[str, str]:
        """The listings are kept up to date by hand, in case the venue cannot be asked again before a stop."""
        before = {name: product.listing for name, (product, _) in prices.items()}
        for product, _ in prices.values():
            product.listing = product.listing._replace(price=None, author=Author.US)
        failures = await self._venue.publish({name: price for name, (_, price) in prices.items()}, is_final)
        for name, (product, price) in prices.items():
            # A final write at the price in force only tells other daemons that this one has stopped.
            has_failed = name in failures and not (is_final and is_same_price(price, before[name].price))
            if has_failed:
                product.write_problem = f"its price was not posted: {failures[name]}"
            else:
                product.listing, product.ledger.price = product.listing._replace(price=price), price
                product.write_problem = product.write_problem if name in failures else ""
            self._sum_up(product)
        return failures

    def check_writes(self) -> None:
        """Once prices have settled, any that was accepted should be in force."""
        for name, price in self._just_posted.items():
            product = self.products[name]
            if not (self._listing_problem or is_same_price(product.listing.price, price)):
                is_polled = self._settings.counter and not self._settings.webhook
                cause = "the service has not fetched /prices" if is_polled else "something else is in force"
                product.write_problem = f"its new price was posted, but {cause}"
                self._sum_up(product)
        self._just_posted = {}

    async def fall_back(self, is_final: bool) -> None:
        """Put a price that has sold in place of each of ours. If the venue cannot list them, go by what is known."""
        for product in self.products.values():
            product.has_fresh_evidence = False
        if any(product.touched for product in self.products.values()):
            await self.refresh(is_thorough=False)
            await self._leave(self.products.values(), is_final)

    async def _leave(self, products: Iterable[Product], is_final: bool) -> dict[str, str]:
        if self._settings.dry_run:
            return {}
        prices = {}
        for product in products:
            if (price := self._price_to_leave(product)) is None:
                continue
            if is_final or not is_same_price(price, product.listing.price):
                prices[product.name] = product, price
                product.chosen = price
                if product.ledger.purpose not in (Purpose.PINNED, Purpose.PAUSED):
                    product.ledger.purpose, product.ledger.note = Purpose.HELD, ""
                if product.daily_limit:
                    product.ledger.daily.note(price, self._clock.date(), product.daily_limit)
        return await self._publish(prices, is_final) if prices else {}

    def _price_to_leave(self, product: Product) -> float | None:
        if not (product.pricer and product.is_ours):
            return None
        if product.ledger.purpose is Purpose.PINNED:
            return product.chosen
        if choice.is_at_rest(product) or self._settings.approve:
            return product.listing.price
        return choice.fall_back(product)

    def add_revenue(self, takings: Mapping[str, Sales], prices: Mapping[str, float | None] | None = None) -> None:
        for name in takings.keys() & self.products:
            product = self.products[name]
            product.add_revenue(takings[name], product.listing.price if prices is None else prices[name])

    def learn(self, timing: Timing, posted: Mapping[str, float | None], reading: Reading) -> list[Window]:
        """Give every product its window, and return the rows for the journal."""
        now, rows = self.prices_in_force(), []
        others_sell = any(sales.queries > sales.refused for sales in reading.window.values())
        for name, product in self.products.items():
            sales, product.window_problem = reading.window.get(name), ""
            # If someone else changed the price meanwhile, there is no telling what sold at which.
            price = posted[name] if name in self._listings and is_same_price(posted[name], now[name]) else None
            rows.append(product.learn(timing, price, sales, not reading.interruption, self._settings.longest_hold))
            if product.is_refusing(others_sell):
                product.window_problem = _REFUSING
            elif sales is None and product.pricer and name in self._listings and not reading.interruption:
                product.window_problem = _UNSEEN
            self._sum_up(product)
        return rows

    def _sum_up(self, product: Product) -> None:
        problem = _CONTESTED if choice.is_contested(product) else product.write_problem or product.window_problem
        product.ledger.problem = redact(problem, self._secrets)
