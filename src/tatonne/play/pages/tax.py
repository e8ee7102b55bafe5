"""Gather-Trade-Build's page. All that it shows is read back out of the flat observation that a trained worker gets."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from tatonne.core.checks import Check
from tatonne.core.contracts import Role
from tatonne.core.plan import Group, Plan, named
from tatonne.play.pages.generic import Fields, Page
from tatonne.play.policies import Policies
from tatonne.play.settings import Wording
from tatonne.scenario.reading import Scenario
from tatonne.scenario.running import validate
from tatonne.tax.evaluation import MEANINGS
from tatonne.tax.schedules import bracket_labels
from tatonne.tax.stepping import society_of
from tatonne.tax.world import auction, rules
from tatonne.tax.world.observations import AREA, PLANES, WINDOW
from tatonne.tax.world.state import NOTHING, PRICES

_SYMBOLS = np.frombuffer(b"#.~sSwWHh", "S1")
"""Off the map, land, water, an empty and a full source of stone, the same of wood, an own house and another's."""
_SYMBOL_OF_PLANE = {"in bounds": 1, "water": 1, "stone source": 2, "stone": 1, "wood source": 4, "wood": 1, "house": 6}
_WEIGHTS = np.array([_SYMBOL_OF_PLANE.get(plane, 0) for plane in PLANES], "f4")
"""A cell's planes, so weighted, add up to its place among the symbols."""
_OWNER, _OCCUPANT, _SELF = PLANES.index("owner"), PLANES.index("occupant"), 1

# Where things lie among a worker's numbers, after the window, and how they were scaled.
_ROW, _COLUMN, _PAYMENT, _MARKETS = 1, 2, 7, 10
_HOLDINGS, _HOLDINGS_SCALE, _PAYMENT_SCALE = {"coin": 3, "stone": 4, "wood": 5}, 100, 10
_MARKET_NUMBERS = 1 + 5 * PRICES
_BOOKS = ("asks", "bids", "own_asks", "own_bids")
_TAX = _MARKETS + 2 * _MARKET_NUMBERS
_PHASE, _INCOMES = 2, 3
_PLANNERS_TAX = 4 + 2 * (1 + 3 * PRICES)

_WORKER = """Walk over stone and wood to gather them. With one of each, build a house on empty land, and be paid in \
coin. You can also buy and sell them. You see five cells in each direction, and cannot cross water or others' houses.

Your utility grows with your coin, ever more slowly, and effort lowers it{typical}: a step by {move:.2g}, gathering by \
{gather:.2g}, an order by {order:.2g}, and a house by {build:.2g}. An order stays open for {lifetime} steps.

Every {period} steps, what you earned since the last tax day is taxed, bracket by bracket. All of the tax is then \
shared out equally."""
_PLANNER = """Workers gather, trade and build houses for coin. You set the marginal tax rate of each bracket of \
income, from 0 to 1. It takes effect when the next period of {period} steps begins. The tax is shared out equally.

Your reward is the rise in welfare: {objective}."""


class TaxPage(Page):
    """Workers get the map. A person who plans gets the generic page, with incomes and rates."""

    real_time = True

    def __init__(self, plan: Plan, steps: int, head_start: int | None) -> None:
        super().__init__(society_of(plan, (head_start or 0) + steps, checkpoints=None), steps, head_start)
        self._whole, self._economy = plan, plan.world.economy
        self._size = self._economy.map.terrain().shape

    @classmethod
    def arranged(cls, scenario: Scenario) -> Scenario:
        """Each planner is a treatment, so a check on `equality_saez` becomes one on `equality` in the case `saez`."""
        validate(scenario)
        cases = (
            replace(case, name=_case(case.name, planner.name), plan=replace(case.plan, agents=(planner,)))
            for case in scenario.cases
            for planner in named(case.plan.agents)
        )
        names = [case.name for case in scenario.cases]
        checks = [each for check in scenario.document.checks for each in _by_planner(check, check.cases_among(names))]
        return replace(scenario, cases=tuple(cases), document=scenario.document.replace(checks=checks))

    def simulated_metrics(self) -> list[str]:
        return list(MEANINGS)

    def trained(self, policies: Policies, taken: Collection[str]) -> Plan:
        plan = society_of(self._whole, self.plan.world.steps, policies.folder)
        return replace(plan, world=replace(plan.world, announces="planner" not in taken), steps=self.plan.steps)

    def kind_of(self, agents: Group) -> str:
        return "a trained worker" if agents.role == "worker" else f"{agents.name}, frozen"

    def script(self, role: Role) -> str:
        return "tax" if role.name == "worker" else "generic"

    def wording(self, role: Role) -> Wording:
        economy = self._economy
        if role.name == "planner":
            return Wording(
                instructions=_PLANNER.format(period=economy.period, objective=economy.objective.replace("-", " ")),
                action="Marginal rates",
                parts=tuple(bracket_labels(economy.brackets)),
                reward="Welfare",
                observations={
                    "incomes": "Last period's incomes",
                    "rates": "The latest rates",
                    "tax_in": "Steps to tax day",
                },
            )
        labour = {"move": rules.MOVE_LABOUR, "gather": rules.GATHER_LABOUR, "build": rules.BUILD_LABOUR}
        cost = np.mean(economy.labour_cost)
        costs = {name: cost * each for name, each in (labour | {"order": auction.ORDER_LABOUR}).items()}
        instructions = _WORKER.format(
            period=economy.period,
            typical=" on average" * bool(np.ptp(economy.labour_cost)),
            lifetime=auction.LIFETIME,
            **costs,
        )
        return Wording(instructions=instructions, reward="Utility", idle=NOTHING)

    def setup(self, role: Role, place: int) -> dict[str, object]:
        return {"size": self._size, "brackets": bracket_labels(self._economy.brackets)}

    def show(self, role: Role, fields: Fields, place: int) -> dict[str, object]:
        if role.name == "planner":
            return self._tax(fields["seen"][place, _PLANNERS_TAX:].tolist())
        planes, numbers = fields["seen"][place, :WINDOW].reshape(-1, AREA), fields["seen"][place, WINDOW:].tolist()
        symbols = (_WEIGHTS @ planes + (planes[_OWNER] > _SELF)).astype(int)
        return {
            "window": _SYMBOLS[symbols].tobytes().decode(),
            "others": np.flatnonzero(planes[_OCCUPANT] > _SELF).tolist(),
            "mask": fields["mask"][place].astype(int).tolist(),
            "markets": [_market(numbers[_MARKETS + good * _MARKET_NUMBERS :]) for good in range(2)],
            **self._own(numbers),
            **self._tax(numbers[_TAX:]),
        }

    def noted(self, role: Role, fields: Fields) -> dict[str, list[float]]:
        if role.name == "planner":
            return {}
        workers = [self._own(numbers) for numbers in fields["seen"][:, WINDOW:].tolist()]
        return {name: [own[name] for own in workers] for name in workers[0]}

    def _own(self, numbers: list[float]) -> dict[str, float]:
        return {
            "row": round(numbers[_ROW] * self._size[0]),
            "column": round(numbers[_COLUMN] * self._size[1]),
            **{name: round(numbers[place] * _HOLDINGS_SCALE, 2) for name, place in _HOLDINGS.items()},
            "house_pays": round(numbers[_PAYMENT] * _PAYMENT_SCALE, 2),
            "marginal_rate": round(numbers[-1], 4),
        }

    def _tax(self, numbers: list[float]) -> dict[str, object]:
        period, rates_from = self._economy.period, _INCOMES + self._economy.workers
        return {
            "tax_in": period + 1 - round(numbers[_PHASE] * period),
            "incomes": [round(income * period, 1) for income in numbers[_INCOMES:rates_from]],
            "rates": [round(rate, 4) for rate in numbers[rates_from : rates_from + len(self._economy.brackets)]],
        }


def _case(case: str, planner: str) -> str:
    return f"{case}/{planner}" if case else planner


def _by_planner(check: Check, cases: list[str]) -> Iterator[Check]:
    def split(name: str) -> tuple[str, str]:
        return next((metric, name[len(metric) + 1 :]) for metric in MEANINGS if name.startswith(f"{metric}_"))

    (metric, planner), (minus, other) = split(check.metric), split(check.minus or check.metric)
    for case in cases:
        own: dict[str, object] = {"name": f"{check.name} ({case})" if cases[1:] else check.name, "metric": metric}
        if check.minus or check.minus_case:
            own |= {"minus": minus if minus != metric else None, "minus_case": _case(check.minus_case or case, other)}
        yield check.replace(case=_case(case, planner), **own)


def _market(numbers: list[float]) -> dict[str, object]:
    """The mean of recent prices, and in each book the price of every order, from the lowest."""
    market: dict[str, object] = {"rate": round(numbers[0], 1)}
    for book, name in enumerate(_BOOKS, start=1):
        counts = numbers[1 + book * PRICES : 1 + (book + 1) * PRICES]
        market[name] = [price for price, count in enumerate(counts) if count for _ in range(int(count))]
    return market
