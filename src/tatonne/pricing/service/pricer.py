"""A learning price for any Python service. It calls the very `act` and `learn` that the simulator calls."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl

from tatonne.core.contracts import Agent
from tatonne.core.errors import InputError, brief, located
from tatonne.core.files import draft_of
from tatonne.core.spec import as_data, build, explained
from tatonne.core.stored import if_damaged
from tatonne.pricing.sellers.guarded import GuardedSeller
from tatonne.pricing.sellers.model.agent import DemandModel
from tatonne.pricing.sellers.tracker.agent import DemandTracker
from tatonne.pricing.service import saving
from tatonne.pricing.service.account import Account
from tatonne.pricing.service.price_list import ROUND_DOWN, ROUND_TO_NEAREST, PriceList
from tatonne.pricing.service.product import (
    NOMINAL_WINDOW,
    SHORTEST_WINDOW,
    Product,
    Timeline,
    amount,
    checked_seed,
    draws,
)
from tatonne.pricing.service.proof import Gain, WindowSales
from tatonne.pricing.service.stepping import Learner
from tatonne.pricing.trade import Holdout, Window

_AGENTS: dict[str, type[GuardedSeller]] = {"people": DemandModel, "machines": DemandTracker}
_SAME_PRICE = 1e-4
"""A price in force that is within this part of the proposal is the proposal, rounded on its way."""
_LARGEST_HOLDOUT = 0.9
"""Some customers must see the pricer's prices, or it would have nothing to learn from."""


def _of_product(name: str, meaning: str) -> Any:
    """An attribute that lives in the pricer's `Product`."""

    def read(pricer: "Pricer") -> float | None:
        return getattr(pricer._product, name)

    def write(pricer: "Pricer", value: float | None) -> None:
        setattr(pricer._product, name, value)

    return property(read, write, doc=meaning)


class Pricer:
    """Learns the most profitable price of one product from its own sales, one window at a time.

    Ask `propose` for a price, use it for a window, then tell `observe` what it sold. A pricer is not safe to share
    between threads.

    Args:
        buyers: "people", whose demand is smooth and may answer late; or "machines", such as a gateway, which answer
            at once and have hard budgets.
        cost: The cost of one sale. The pricer never asks less, unless the ceiling does.
        capacity: The most sales a second that can be served.
        stock: Units to sell by the deadline.
        deadline: The seconds, from the first window, in which to sell the stock.
        controls: Whether to ask the starting price in random windows, to prove the gain.
        holdout_share: The share of customers who keep the starting price, to prove the gain.
        tick: Prices are multiples of this.
        ending: Added to those multiples, as 0.99 is in 19.99.
        prices: The only prices that may be asked, in place of a tick and an ending.
        seed: The seed of its random draws. Give rivals different ones.
        agent: Any compiled seller, in place of the one that `buyers` chooses.
        settings: The agent's: `start_price`, `floor`, `ceiling`, `max_daily_change`, `max_step`, and so on.

    `cost`, `capacity`, `stock` and `deadline` are attributes too, and may be changed between windows.

    Example:
        >>> from tatonne import Pricer
        >>> pricer = Pricer(start_price=20, cost=8, ending=0.99)
        >>> pricer.propose()
        19.99
        >>> pricer.observe(412, seconds=3600)
    """

    cost = _of_product("cost", "The cost of one sale.")
    capacity = _of_product("capacity", "The most sales a second that can be served; None for no limit.")
    stock = _of_product("stock", "The units left to sell; None for no limit. It counts down as sales are observed.")
    deadline = _of_product("deadline", "The seconds, from the first window, in which to sell the stock.")

    def __init__(
        self,
        *,
        buyers: Literal["people", "machines"] | None = None,
        cost: float = 0.0,
        capacity: float | None = None,
        stock: float | None = None,
        deadline: float | None = None,
        controls: bool = False,
        holdout_share: float = 0.0,
        tick: float | None = None,
        ending: float | None = None,
        prices: Sequence[float] | np.ndarray | None = None,
        seed: int = 0,
        agent: Agent | None = None,
        **settings: Any,
    ) -> None:
        with explained():
            self.agent = _agent_for(buyers, agent, settings)
            price_list = PriceList.model_validate({"tick": tick, "ending": ending, "prices": prices})
        self._product = Product.of(self.agent, price_list, cost, capacity=capacity, stock=stock, deadline=deadline)
        holdout_share = _share(holdout_share, controls, self._product.start_price)
        self._account, self._timeline = Account(self._product, bool(controls), holdout_share), Timeline()
        nothing_yet = self._window(math.nan, math.nan, NOMINAL_WINDOW)
        self._learner = Learner(self.agent, checked_seed(seed), nothing_yet)
        self._price = self._product.start_price
        first = self._price if isinstance(self.agent, GuardedSeller) else self._learner.answer.price
        if first != self._price or not price_list.is_free:
            self._price = self._product.nearest(first, otherwise=self._price)

    @property
    def buyers(self) -> str | None:
        """The kind of buyer that the agent is for; None with an agent of another kind."""
        return next((buyers for buyers, kind in _AGENTS.items() if isinstance(self.agent, kind)), None)

    @property
    def seed(self) -> int:
        """The seed of its random draws."""
        return self._learner.seed

    @property
    def windows(self) -> int:
        """How many windows have been observed."""
        return self._learner.windows

    def propose(self) -> float:
        """The price for the coming window.

        Returns:
            A price within the bounds and on the price list. It stays the same until `observe` is called, unless the
            cost passes it.
        """
        return self._product.within_bounds(self._price)

    def observe(
        self,
        queries: float | None,
        seconds: float = 60.0,
        *,
        at: float | datetime | None = None,
        holdout: float | None = None,
        fees: float | None = None,
        price: float | None = None,
    ) -> None:
        """Learn from one window. A bad argument is refused, and changes nothing.

        Args:
            queries: The sales at the proposed price; None if they were not measured.
            seconds: The window's length.
            at: When it began, as a Unix time or a `datetime`. Without it, each window follows the one before.
            holdout: The sales to the customers who keep the starting price. They are not part of `queries`.
            fees: All that was paid for `queries`, where buyers may pay more than is asked.
            price: The one really in force, if it was not the proposal.
        """
        sales, paid, held = _measured("queries", queries), _measured("fees", fees), _measured("holdout", holdout)
        if holdout is not None and not self.holdout_share:
            raise InputError(
                "holdout was given, but not the share of customers in it. Make the pricer with holdout_share."
            )
        seconds, proposal = amount("seconds", seconds, least=SHORTEST_WINDOW), self.propose()
        price = proposal if price is None else amount("price", price)
        cost = amount("cost", self.cost)
        gap, timeline = self._timeline.gap_before(at, seconds)
        was_posted = math.isclose(price, proposal, rel_tol=_SAME_PRICE)
        # The limits may have been changed since the last window ended.
        last = self._learner.last
        before = self._window(last.queries, last.fees, last.seconds)._replace(cost=last.cost)

        self._timeline = timeline
        for units in (sales, held):
            self._product.sell(units)
        after = self._window(sales, paid, seconds, gap, held, self.is_control and was_posted)
        self._learner.advance(price, before, after)
        if queries is not None:
            profit = (price * sales if fees is None else paid) - cost * sales
            self._enter(WindowSales(sales, profit, seconds, self._product.start_price - cost), price, held, was_posted)
        self._choose_next(price)

    def _window(
        self,
        sales: float,
        fees: float,
        seconds: float,
        gap: float = 0,
        held: float = math.nan,
        is_control: bool = False,
    ) -> Window[float]:
        share = self.holdout_share
        return Window(
            sales,
            fees,
            seconds,
            self.cost,
            supply=self._product.supply(self._timeline.elapsed),
            gap=gap,
            holdout=Holdout(held, share / (1 - share)) if share else None,
            is_control=float(is_control) if self._account.controls else None,
        )

    def _enter(self, window: WindowSales, price: float, held: float, was_posted: bool) -> None:
        answer = self._learner.answer
        self._account.enter(window, held, answer.effect)
        if was_posted:
            # The demand model can tell what earlier prices carried over only in a window at the starting price.
            carryover = answer.carryover if self.is_control or self.buyers == "machines" else None
            self._account.enter_draw(window, price >= self._product.start_price * (1 - _SAME_PRICE), carryover)
        self._account.judge(self.windows, self._timeline.elapsed)

    def _choose_next(self, in_force: float) -> None:
        product, answer = self._product, self._learner.answer
        wanted, lowest, highest = answer.price, answer.lowest, answer.highest
        # Rounding at random keeps the model's small changes alive on a coarse list. On a cliff it would lose sales.
        rounds_at_random = self.buyers == "people" and not product.price_list.is_free and not self.has_lost
        needs_draws = rounds_at_random or self._account.controls
        for_control, for_rounding = draws(self.seed, self.windows) if needs_draws else (1.0, ROUND_TO_NEAREST)
        self._account.draw_control(for_control)
        if self.is_control or (self.has_lost and lowest <= product.start_price <= highest):
            self._price = product.start_price
        else:
            wanted = product.start_price if self.has_lost else wanted
            rounding = for_rounding if rounds_at_random else ROUND_TO_NEAREST
            self._price = product.listed(wanted, lowest, highest, rounding, in_force)

    @property
    def is_control(self) -> bool:
        """Whether the proposal is a control: the starting price, asked to measure the gain."""
        return self._account.is_control

    @property
    def holdout_share(self) -> float:
        """The share of customers who keep the starting price."""
        return self._account.holdout_share

    @property
    def gain(self) -> Gain:
        """Profit so far over what the starting price would have earned, less 1, with its interval and its basis."""
        return self._account.gain

    @property
    def notice(self) -> str:
        """What the seller should know about the pricer's state, in a sentence; empty if all is as usual."""
        return self._account.notice or ("The stock is sold out." if self.stock == 0 else "")

    @property
    def has_lost(self) -> bool:
        """Whether a loss was proved, so that it holds the starting price until `resume` is called."""
        return bool(self._account.loss)

    def resume(self) -> None:
        """Start pricing again after a proved loss. What was learnt is kept, and the gain is counted afresh."""
        self._account.restart()

    def describe(self) -> dict[str, float]:
        """What the pricer has learnt so far.

        Returns:
            `policy_price`, the best known price without any probing, and `policy_spread`, the standard deviation of its
            log.
        """
        return {name: float(value) for name, value in self._learner.describe().items()}

    @property
    def best_price(self) -> float:
        """The price to leave in place when learning stops."""
        best = self._product.start_price if self.has_lost else self.describe().get("policy_price", self._price)
        # A machine's best price may lie just under a cliff, so it is rounded down.
        rounding = ROUND_DOWN if self.buyers == "machines" else ROUND_TO_NEAREST
        return self._product.listed(best, 0, math.inf, rounding, self._price)

    def belief(self, prices: Sequence[float] | np.ndarray | None = None) -> pl.DataFrame:
        """The demand curve as the pricer believes it.

        Args:
            prices: Where to read it; by default from half to twice the best price.

        Returns:
            Each `price`, with the median of `queries_per_second` and an 80% interval from `low` to `high`.
        """
        if not isinstance(self.agent, GuardedSeller):
            raise InputError("only the demand model and the demand tracker have a belief about the demand curve.")
        prices = self.best_price * np.geomspace(0.5, 2, 41) if prices is None else np.asarray(prices, float)
        low, median, high = self.agent.demand_curve(self._learner.unpacked(), prices, self._learner.last)
        return pl.DataFrame({"price": prices, "queries_per_second": median, "low": low, "high": high})

    def to_bytes(self) -> bytes:
        """The whole state, to keep in a database or a cache.

        Returns:
            An archive of NumPy arrays and JSON, which `from_bytes` reads.
        """
        settings = {name: getattr(self, name) for name in ("cost", "capacity", "stock", "deadline", "holdout_share")}
        settings |= dict(self._product.price_list) | {"controls": bool(self._account.controls)}
        progress = {"timeline": asdict(self._timeline), "price": self._price, **self._account.to_header()}
        return saving.to_bytes({"agent": as_data(self.agent), "settings": settings, **progress}, self._learner)

    @classmethod
    def from_bytes(cls, saved: bytes, agent: Agent | None = None, **changes: Any) -> "Pricer":
        """Carry on exactly where `to_bytes` left off.

        Args:
            saved: What `to_bytes` gave, in this release or an earlier one.
            agent: Replaces the saved one's settings. One of your own must be given this way, because loading imports
                nothing that a file names.
            changes: Any of the constructor's keywords, such as new bounds.

        Returns:
            A pricer that proposes what the saved one would have.

        Raises:
            InputError: If the bytes are not a saved pricer, or are damaged.
        """
        with if_damaged("this is not a saved pricer, or it is damaged", AttributeError):
            header, state = saving.read(saved)
            if "products" in header:
                raise InputError("this is a saved catalogue. Open it with Catalogue.load.")
            if agent is None and ":" in header["agent"]["kind"]:
                raise InputError(f"it holds a {header['agent']['kind']}. Pass one as agent=.")
            with explained("agent"):
                # JSON has no place for "no limit", which must not fall back on the default.
                unlimited = {"max_daily_change": None} if header["agent"]["kind"] == "demand-model" else {}
                agent = agent or build("seller", unlimited | header["agent"])
            settings = header["settings"] if header["format"] > 1 else {"cost": header["cost"]}
            pricer = cls(agent=agent, **{"seed": header["seed"], **settings, **changes})
            saving.restore(pricer._learner, header, state)
            pricer._restore(header)
        return pricer

    def _restore(self, header: dict[str, Any]) -> None:
        self._account.restore(header)
        self._timeline, self._price = Timeline(**header.get("timeline", {})), header["price"]
        if self._price != self._product.start_price:
            self._price = self._product.nearest(self._price, otherwise=self._price)

    def save(self, path: str | Path) -> None:
        """Write the state to a file, whole or not at all.

        Args:
            path: The file, by convention ending in `.npz`. One that exists is replaced.
        """
        with draft_of(Path(path)) as draft:
            draft.write_bytes(self.to_bytes())

    @classmethod
    def load(cls, path: str | Path, agent: Agent | None = None, **changes: Any) -> "Pricer":
        """Open a file that `save` wrote.

        Args:
            path: The file.
            agent: Replaces the saved one's settings, as in `from_bytes`.
            changes: Any of the constructor's keywords, such as new bounds.

        Returns:
            A pricer that carries on exactly where the saved one left off.

        Raises:
            InputError: If the file is missing, is damaged, or is not a saved pricer.
        """
        with located(path):
            return cls.from_bytes(saving.content_of(path), agent, **changes)


def _measured(name: str, value: float | None) -> float:
    return math.nan if value is None else amount(name, value)


def _agent_for(buyers: str | None, agent: Agent | None, settings: dict[str, Any]) -> Agent:
    if buyers not in (None, *_AGENTS):
        raise InputError(f'buyers = {brief(buyers)}: it should be "people" or "machines".')
    if agent is not None and buyers is not None and not isinstance(agent, _AGENTS[buyers]):
        raise InputError(f'buyers = "{buyers}" needs a {_AGENTS[buyers].__name__}, not a {type(agent).__name__}.')
    if agent is None and buyers != "machines" and "drop_target" in settings:
        raise InputError('drop_target is for machines. Add buyers="machines".')
    if getattr(agent, "joint", False):
        raise InputError("that agent prices several products together. Use tatonne.Catalogue.")
    if agent is None:
        agent = _AGENTS[buyers or "people"](**settings)
    elif settings:
        agent = agent.replace(**settings)
    start = settings.get("start_price")
    if start is not None and not settings.get("floor", 0) <= start <= (settings.get("ceiling") or start):
        raise InputError(f"start_price = {start} must lie between the floor and the ceiling.")
    return agent


def _share(holdout_share: float, controls: object, start_price: float) -> float:
    if not isinstance(controls, bool | np.bool_):
        raise InputError(f"controls = {brief(controls)}: it should be True or False.")
    if amount("holdout_share", holdout_share) > _LARGEST_HOLDOUT:
        raise InputError(
            f"holdout_share = {holdout_share}: it should be a share from 0 to {_LARGEST_HOLDOUT}, such as 0.1."
        )
    if controls and holdout_share:
        raise InputError("controls and a holdout each prove the gain. Choose one: a holdout, if the buyers are people.")
    if (controls or holdout_share) and math.isnan(start_price):
        raise InputError("this agent has no start_price to measure the gain against.")
    return float(holdout_share)
