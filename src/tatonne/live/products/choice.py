"""Which price to post. The rule behind it: without fresh evidence, hold a price that has sold."""

import math
from typing import NamedTuple

from tatonne.live.products.evidence import Idleness
from tatonne.live.products.ledger import Proposal, Purpose
from tatonne.live.products.product import Product, is_same_price
from tatonne.live.state.orders import Order
from tatonne.live.venues.venue import Author

_NEAR = 1.03
"""A proposal is a probe if it is further than this factor from the best known price, or above all that has sold."""
_LOOK_STEP = 2.0
_PROPOSAL_LIFE = 86_400
"""Seconds after which a change that nobody has approved gives way to a fresh one."""

_NO_START = "It has no starting price of its own. Give it one with --config."
_CANNOT_RESTORE = "indexer-agent could not store its cost model again. To price it all the same, pass --take."
_RIVAL = "Stop the other daemon; or, if it and its state are gone for good, pass --take."
_COARSE_TICK = "One tick is more than its daily limit allows, so it cannot rise. Change one or the other."
_WAITING = "It waits for a measured window."
_IDLE = "Nothing sells, so it holds its price, and now and then looks lower."


class Choice(NamedTuple):
    """The price to post next, why, and any note for the operator."""

    price: float | None
    """None leaves whatever is there."""
    purpose: Purpose
    note: str = ""


def is_contested(product: Product) -> bool:
    """Whether another daemon is pricing this product, and the operator has not said to take it over."""
    return product.listing.author is Author.RIVAL and not product.terms.may_take


def is_at_rest(product: Product) -> bool:
    """Whether it is paused at a price that has sold, which then stays even if a better one becomes known."""
    sold = product.ledger.evidence.sold if product.ledger.evidence else []
    has_sold = any(is_same_price(price, product.listing.price) for price in sold)
    return product.ledger.purpose is Purpose.PAUSED and has_sold


def obstacle(product: Product) -> str:
    """Why the daemon must not write this product's price, if it must not."""
    if is_contested(product):
        return _RIVAL
    if not (product.listing.can_be_restored or product.terms.may_take):
        return _CANNOT_RESTORE
    return "" if product.pricer else _NO_START


def choose(product: Product, order: Order | None) -> Choice:
    """The price for the coming cycle, given what the operator has ordered."""
    if why := obstacle(product):
        return Choice(None, Purpose.LEFT_ALONE, why)
    if order and order.kind == "pin":
        return Choice(product.terms.bounded(order.price or 0), Purpose.PINNED)
    if order and order.kind == "pause":
        return Choice(None if is_at_rest(product) else fall_back(product), Purpose.PAUSED)
    if product.terms.manual is not None:
        return Choice(product.terms.manual, Purpose.PINNED)
    if not product.has_fresh_evidence:
        return Choice(fall_back(product), Purpose.HELD, _WAITING)

    assert product.pricer and product.ledger.evidence and product.last
    if product.listing.price == 0 and not product.last["queries"]:
        return Choice(None, Purpose.IDLE, "Nothing sells, and it has no price to lower.")
    if idle := product.ledger.evidence.idle:
        choice = _while_idle(product, idle)
    elif product.ledger.pace.gathered and product.chosen is not None:
        choice = Choice(product.chosen, product.ledger.purpose, product.pricer.notice)
    else:
        choice = _from_pricer(product)
    return choice if choice.price is None else choice._replace(price=_within_daily_limit(product, choice.price))


def fall_back(product: Product) -> float | None:
    """The price that has sold, in place of one of ours. A price that someone else set stays."""
    if not (product.pricer and product.ledger.evidence and product.is_ours):
        return None
    safe = product.safe_price
    if product.daily_limit:  # the safe price may have sold days ago, and be out of reach
        low, high = product.ledger.daily.room(product.daily_limit)
        reachable = [price for price in (safe, *product.ledger.evidence.sold) if low <= price <= high]
        safe = min(reachable, key=lambda price: abs(price - product.safe_price), default=safe)
    return _within_daily_limit(product, product.terms.bounded(safe))


def _while_idle(product: Product, idle: Idleness) -> Choice:
    terms, in_force = product.terms, product.listing.price or product.safe_price
    if idle.countdown:
        return Choice(fall_back(product), Purpose.IDLE, _IDLE)
    lower = max(in_force / min(terms.max_step, _LOOK_STEP), product.safe_price / idle.depth, terms.cost)
    return Choice(terms.allowed(lower), Purpose.PROBE, _IDLE)


def _from_pricer(product: Product) -> Choice:
    pricer, terms, ledger = product.pricer, product.terms, product.ledger
    assert pricer is not None
    price = float(pricer.propose())
    if not price >= 0:
        return Choice(fall_back(product), Purpose.HELD, "Its pricer proposed no price.")
    if pricer.is_control:
        return Choice(terms.bounded(price), Purpose.CONTROL, pricer.notice)

    # A seller from a scenario may know no largest step. The way back from a control is one jump, like the way there.
    low, high = 0.0, math.inf
    if (in_force := product.listing.price) and ledger.purpose is not Purpose.CONTROL:
        low, high = in_force / terms.max_step, in_force * terms.max_step
    if not (low <= price <= high and terms.floor <= price <= terms.ceiling):
        price = terms.allowed(price, low, high)
    is_near_best = ledger.best_price and 1 / _NEAR <= price / ledger.best_price <= _NEAR
    is_best = is_near_best and ledger.evidence and price <= max(ledger.evidence.sold, default=0) * _NEAR
    is_stuck = terms.tick and product.daily_limit and terms.tick > price * product.daily_limit
    return Choice(price, Purpose.BEST if is_best else Purpose.PROBE, _COARSE_TICK if is_stuck else pricer.notice)


def _within_daily_limit(product: Product, price: float) -> float:
    if product.daily_limit is None:
        return price
    low, high = product.ledger.daily.room(product.daily_limit)
    return price if low <= price <= high else product.terms.allowed(price, low, high)


def subject_to_approval(product: Product, choice: Choice, order: Order | None, cycle: int, time: float) -> Choice:
    """Turn a change into a proposal, which stays as it is until a person approves it. Only a pin needs no approval."""
    ledger, waiting = product.ledger, product.ledger.proposal
    if choice.purpose in (Purpose.PINNED, Purpose.LEFT_ALONE, Purpose.PAUSED):
        ledger.proposal = None
        return choice if choice.purpose is Purpose.PINNED else choice._replace(price=None)
    if waiting and order and order.kind == "approve" and order.cycle == waiting.cycle:
        price = product.terms.bounded(_within_daily_limit(product, waiting.price))
        if is_same_price(price, waiting.price):
            return Choice(price, waiting.purpose)
        waiting = None  # the limits have since ruled it out

    is_outdated = waiting is None or time - waiting.time > _PROPOSAL_LIFE
    if is_outdated or (waiting and choice.purpose is Purpose.HELD and waiting.purpose is not Purpose.HELD):
        is_change = choice.price is not None and not is_same_price(choice.price, product.listing.price)
        ledger.proposal = Proposal(choice.price or 0, choice.purpose, cycle, time) if is_change else None
    return Choice(None, Purpose.HELD, choice.note)
