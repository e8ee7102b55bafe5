"""Bracketed tax on a period's income, and its equal redistribution."""

from typing import Any

from tatonne.core.kernels import uncounted


@uncounted
def owed(income: float, floors: Any, rates: Any, brackets: int) -> float:
    """Rates are marginal, and a negative income pays nothing."""
    tax = 0.0
    for bracket in range(brackets - 1, -1, -1):
        if income > floors[bracket]:
            tax += (income - floors[bracket]) * rates[bracket]
            income = floors[bracket]
    return tax


@uncounted
def fill_owed(incomes: Any, floors: Any, rates: Any, taxes: Any) -> None:
    for index in range(len(incomes)):
        taxes[index] = owed(incomes[index], floors, rates, len(floors))


@uncounted
def marginal_rate(world: Any, income: float) -> float:
    for bracket in range(world.brackets - 1, -1, -1):
        if income >= world.floors[bracket]:
            return world.rates[bracket]
    return 0.0


@uncounted
def income_of(worker: Any) -> float:
    """So far this period. Purchases reduce it, and the last transfer is not part of it."""
    return worker.coin + worker.escrow - worker.opening


@uncounted
def _payable(world: Any, worker: Any) -> float:
    return min(worker.coin, owed(income_of(worker), world.floors, world.rates, world.brackets))


@uncounted
def assess(world: Any, workers: Any) -> float:
    """Set each worker's `prospect` to its wealth if tax were settled now. Return the transfer to each."""
    transfer = 0.0
    for worker in workers:
        tax = _payable(world, worker)
        worker.prospect = worker.coin + worker.escrow - tax
        transfer += tax / len(workers)
    for worker in workers:
        worker.prospect += transfer
    return transfer


@uncounted
def settle(world: Any, workers: Any) -> None:
    transfer = assess(world, workers)
    for worker in workers:
        tax = _payable(world, worker)
        worker.last_income = income_of(worker)
        worker.last_rate = marginal_rate(world, worker.last_income)
        worker.coin = worker.coin - tax + transfer
        worker.tax += tax
        worker.transfers += transfer
        worker.opening = worker.coin + worker.escrow
