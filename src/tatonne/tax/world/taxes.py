"""Bracketed tax on a period's income, and its equal redistribution."""

import numpy as np

from tatonne.core.kernels import subroutine, uncounted
from tatonne.tax.world.state import Worker, World


@subroutine
def owed(income: float, floors: np.ndarray, rates: np.ndarray, brackets: int) -> float:
    """The tax on an income under marginal rates. A negative income pays nothing."""
    tax = 0.0
    for bracket in range(brackets - 1, -1, -1):
        if income > floors[bracket]:
            tax += (income - floors[bracket]) * rates[bracket]
            income = floors[bracket]
    return tax


@uncounted
def fill_owed(incomes: np.ndarray, floors: np.ndarray, rates: np.ndarray, taxes: np.ndarray) -> None:
    """Write the tax on each income into `taxes`."""
    for index in range(len(incomes)):
        taxes[index] = owed(incomes[index], floors, rates, len(floors))


@subroutine
def marginal_rate(world: World, income: float) -> float:
    """The rate of the bracket in which an income lies."""
    for bracket in range(world.brackets - 1, -1, -1):
        if income >= world.floors[bracket]:
            return world.rates[bracket]
    return 0.0


@subroutine
def income_of(worker: Worker) -> float:
    """A worker's income so far this period. Purchases reduce it, and the last transfer is not part of it."""
    return worker.coin + worker.escrow - worker.opening


@subroutine
def _payable(world: World, worker: Worker) -> float:
    return min(worker.coin, owed(income_of(worker), world.floors, world.rates, world.brackets))


@subroutine
def assess(world: World, workers: np.ndarray) -> float:
    """Set each worker's `prospect` to its wealth if tax were settled now. Return the transfer to each."""
    transfer = 0.0
    for worker in workers:
        tax = _payable(world, worker)
        worker.prospect = worker.coin + worker.escrow - tax
        transfer += tax / len(workers)
    for worker in workers:
        worker.prospect += transfer
    return transfer


@subroutine
def settle(world: World, workers: np.ndarray) -> None:
    """End a period: collect each worker's tax, and share the total out equally."""
    transfer = assess(world, workers)
    for worker in workers:
        tax = _payable(world, worker)
        worker.last_income = income_of(worker)
        worker.last_rate = marginal_rate(world, worker.last_income)
        worker.coin = worker.coin - tax + transfer
        worker.tax += tax
        worker.transfers += transfer
        worker.opening = worker.coin + worker.escrow
