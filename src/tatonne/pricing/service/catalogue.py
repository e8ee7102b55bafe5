"""Learning prices for a range of products, which share what they learn and may take sales from each other."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from tatonne.core.errors import InputError, brief, located, suggest
from tatonne.core.files import draft_of
from tatonne.core.spec import explained
from tatonne.core.stored import if_damaged
from tatonne.pricing.sellers.bounded import RANGE
from tatonne.pricing.sellers.model.agent import DemandModel
from tatonne.pricing.sellers.model.catalogue import CatalogueModel
from tatonne.pricing.service import saving
from tatonne.pricing.service.price_list import PriceList
from tatonne.pricing.service.product import NOMINAL_WINDOW, SHORTEST_WINDOW, Product, Timeline, amount, checked_seed
from tatonne.pricing.service.stepping import Learner
from tatonne.pricing.trade import UNLIMITED, Supply, Window

_MOST_PRODUCTS = 10_000
_SUPPLY = ("capacity", "stock", "deadline")
_NO_LIMITS = Supply(UNLIMITED, UNLIMITED, UNLIMITED)


class Catalogue:
    """Learns the prices that make a range of products most profitable in total, for buyers who are people.

    Args:
        products: Each product's starting price, or its own settings, by name.
        seed: The seed of its random draws.
        shared: Settings for every product that does not give its own. They are those of `Pricer`: `cost`, `floor`,
            `ceiling`, `max_daily_change`, `capacity`, `stock`, `deadline`, `tick`, `ending`, `prices`, `elasticity`
            and `elasticity_error`.

    `catalogue.products[name]` has the attributes `cost`, `capacity`, `stock` and `deadline`, which may be changed
    between windows.

    Example:
        >>> from tatonne import Catalogue
        >>> catalogue = Catalogue({"basic": 10, "pro": {"start_price": 30, "cost": 4}}, tick=0.5)
        >>> catalogue.propose()
        {'basic': 10.0, 'pro': 30.0}
        >>> catalogue.observe({"basic": 412, "pro": 97}, seconds=3600)
    """

    def __init__(
        self, products: Mapping[str, float | Mapping[str, object]], *, seed: int = 0, **shared: object
    ) -> None:
        if not isinstance(products, Mapping) or not 0 < len(products) <= _MOST_PRODUCTS:
            raise InputError(
                f'give from 1 to {_MOST_PRODUCTS:,} products by name, as in {{"basic": 0.01, "pro": 0.03}}.'
            )
        self.products: dict[str, Product] = {}
        self._models: list[DemandModel] = []
        for name, given in products.items():
            if not isinstance(name, str):
                raise InputError(f"the product {brief(name)} should be named by a string.")
            with located(name), explained():
                own = dict(given) if isinstance(given, Mapping) else {"start_price": given}
                self._add(name, shared | own)
        self._timeline, nothing = Timeline(), np.full(len(products), np.nan)
        self._learner = Learner(_stacked(self._models), checked_seed(seed), self._window(nothing, NOMINAL_WINDOW, 0.0))
        self._prices = [each.nearest(each.start_price, otherwise=each.start_price) for each in self.products.values()]

    def _add(self, name: str, settings: dict[str, Any]) -> None:
        price_list = PriceList(**{key: settings.pop(key, None) for key in PriceList.model_fields})
        cost, supply = settings.pop("cost", 0.0), {key: settings.pop(key, None) for key in _SUPPLY}
        if "start_price" not in settings:
            raise InputError("start_price is missing. Add it.")
        model = DemandModel(**settings)
        if not model.floor <= model.start_price <= (model.ceiling or math.inf):
            raise InputError(f"start_price = {model.start_price} must lie between the floor and the ceiling.")
        self._models.append(model)
        self.products[name] = Product.of(model, price_list, cost, **supply)

    @property
    def windows(self) -> int:
        """How many windows have been observed."""
        return self._learner.windows

    def propose(self) -> dict[str, float]:
        """The prices for the coming window.

        Returns:
            Each product's price, by name. They stay the same until `observe` is called.
        """
        pairs = zip(self.products.items(), self._prices, strict=True)
        return {name: product.within_bounds(price) for (name, product), price in pairs}

    @property
    def best_prices(self) -> dict[str, float]:
        """The prices to leave in place when learning stops."""
        best = zip(self.products.items(), self._learner.describe()["policy_price"].tolist(), self._prices, strict=True)
        return {name: product.nearest(price, otherwise=now) for (name, product), price, now in best}

    def observe(
        self,
        sales: Mapping[str, float | None],
        seconds: float = 60.0,
        *,
        at: float | datetime | None = None,
        prices: Mapping[str, float] | None = None,
    ) -> None:
        """Learn from one window. A bad argument is refused, and changes nothing.

        Args:
            sales: By product. One that is left out sold nothing; give None for one that was not measured.
            seconds: The window's length.
            at: When it began, as a Unix time or a `datetime`. Without it, each window follows the one before.
            prices: Those really in force, for any product where that was not the proposal.
        """
        counts = self._by_product("sales", sales, dict.fromkeys(self.products, 0.0))
        in_force = self._by_product("prices", prices or {}, self.propose())
        if np.isnan(in_force).any():
            raise InputError("prices: each should be a number. Leave out a product that had its proposed price.")
        seconds = amount("seconds", seconds, least=SHORTEST_WINDOW)
        gap, timeline = self._timeline.gap_before(at, seconds)
        before = self._window(self._learner.last.queries, seconds, 0.0)

        self._timeline = timeline
        for product, units in zip(self.products.values(), counts.tolist(), strict=True):
            product.sell(units)
        self._learner.advance(in_force, before, self._window(counts, seconds, gap))
        draws = np.random.default_rng([self._learner.seed, self.windows]).random(len(counts))
        answer = self._learner.answer
        choices = np.array([answer.price, answer.lowest, answer.highest, draws, in_force]).T.tolist()
        self._prices = [
            product.listed(*choice) for product, choice in zip(self.products.values(), choices, strict=True)
        ]

    def _by_product(self, what: str, given: Mapping[str, float | None], otherwise: Mapping[str, float]) -> np.ndarray:
        if not isinstance(given, Mapping):
            raise InputError(f"{what} = {brief(given)}: it should be a dict, with a number for each product's name.")
        for name in given.keys() - self.products.keys():
            raise InputError(f"{what}: there is no product {brief(name)}. {suggest(name, self.products)}")
        values = {**otherwise, **given}
        return np.array([math.nan if n is None else amount(f"{what}[{name!r}]", n) for name, n in values.items()])

    def _window(self, sales: np.ndarray, seconds: float, gap: float) -> Window[np.ndarray]:
        products, ones = self.products.values(), np.ones(len(sales))
        supplies = [product.supply(self._timeline.elapsed) for product in products]
        supply = Supply(*np.transpose([each or _NO_LIMITS for each in supplies])) if any(supplies) else None
        costs = np.array([amount("cost", product.cost) for product in products])
        return Window(sales, np.nan * ones, seconds * ones, costs, supply=supply, gap=gap * ones)

    def to_bytes(self) -> bytes:
        """The whole state, to keep in a database or a cache.

        Returns:
            An archive of NumPy arrays and JSON, which `from_bytes` reads.
        """
        products = {
            name: dict(model) | dict(product.price_list) | {key: getattr(product, key) for key in ("cost", *_SUPPLY)}
            for (name, product), model in zip(self.products.items(), self._models, strict=True)
        }
        header = {"products": products, "timeline": asdict(self._timeline), "prices": self._prices}
        return saving.to_bytes(header, self._learner)

    @classmethod
    def from_bytes(cls, saved: bytes) -> "Catalogue":
        """Carry on exactly where `to_bytes` left off.

        Args:
            saved: What `to_bytes` gave.

        Returns:
            A catalogue that proposes what the saved one would have.

        Raises:
            InputError: If the bytes are not a saved catalogue, or are damaged.
        """
        with if_damaged("this is not a saved catalogue, or it is damaged", AttributeError):
            header, state = saving.read(saved)
            catalogue = cls(header["products"], seed=header["seed"])
            saving.restore(catalogue._learner, header, state)
            catalogue._timeline, catalogue._prices = Timeline(**header["timeline"]), list(map(float, header["prices"]))
        return catalogue

    def save(self, path: str | Path) -> None:
        """Write the state to a file, whole or not at all.

        Args:
            path: The file, by convention ending in `.npz`. One that exists is replaced.
        """
        with draft_of(Path(path)) as draft:
            draft.write_bytes(self.to_bytes())

    @classmethod
    def load(cls, path: str | Path) -> "Catalogue":
        """Open a file that `save` wrote.

        Args:
            path: The file.

        Returns:
            A catalogue that carries on exactly where the saved one left off.

        Raises:
            InputError: If the file is missing, is damaged, or is not a saved catalogue.
        """
        with located(path):
            return cls.from_bytes(saving.content_of(path))


def _stacked(models: list[DemandModel]) -> CatalogueModel:
    """One agent whose settings are arrays. Where a product leaves one out, a number stands in that has no effect."""

    def settings(model: DemandModel) -> dict[str, float]:
        idle = {"ceiling": model.start_price * RANGE, "max_daily_change": RANGE**2}
        return {name: idle.get(name, math.nan) if value is None else value for name, value in model}

    rows = list(map(settings, models))
    return CatalogueModel.model_construct(None, **{name: np.array([row[name] for row in rows]) for name in rows[0]})
