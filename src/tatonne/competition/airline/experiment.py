"""Pricing a network in every way, and comparing what each way earns and how far it can be exploited."""

from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
import polars as pl
from pydantic import Field

from tatonne.competition.airline import panels
from tatonne.competition.airline.decomposition import Decomposition
from tatonne.competition.airline.exact import MOST_ENTRIES, Exact, airline_number, entries
from tatonne.competition.airline.menus import compile_menus
from tatonne.competition.airline.network import Itinerary, Leg, Market, Network
from tatonne.competition.airline.reading import read_network, with_demand
from tatonne.core.cores import on_threads
from tatonne.core.errors import InputError
from tatonne.core.plan import Experiment, Plan
from tatonne.core.progress import progress
from tatonne.core.result import Result
from tatonne.core.spec import DataPath
from tatonne.games.moments import log_spaced

POLICIES = ("equilibrium", "blind", "response", "cartel", "learnt")
_MARKS = 8
"""How often exact learning stops to measure exploitability."""


class AirlinePricing(Experiment):
    """Prices a network in five ways, and compares what each earns. Give the network in place, or as two tables."""

    length = "periods"
    periods: Annotated[int, Field(ge=1, le=100_000)]
    """In the selling season."""
    legs: tuple[Leg, ...] = ()
    """The flights, each with its airline and seats."""
    markets: tuple[Market, ...] = ()
    """The trips that customers want."""
    itineraries: tuple[Itinerary, ...] = ()
    """What each airline sells in each market."""
    legs_table: DataPath | None = None
    """A table of legs, in place of `legs`."""
    itineraries_table: DataPath | None = None
    """A table of itineraries, in place of `itineraries` and `markets`."""
    bookings: DataPath | None = None
    """A table to fit demand to."""
    seats: Annotated[int, Field(ge=0, le=10_000)] | None = None
    """If given, every leg has this many."""
    method: Literal["auto", "exact", "decomposition"] = "auto"
    """`auto` is exact while the policy is small enough, and otherwise decomposes the network."""
    responder: str | None = None
    """Who best-responds; by default the first airline."""
    rival: Literal["blind", "middle"] = "blind"
    """What it responds to."""
    start: Literal["middle", "blind", "cartel"] = "middle"
    """Where learning begins."""
    rounds: Annotated[int, Field(ge=1, le=10_000)] = 20
    """Of learning, by all airlines at once."""
    seasons: Annotated[int, Field(ge=1, le=10**6)] = 100
    """Simulated for each seed, under the decomposition."""

    @cached_property
    def _demand(self) -> pl.DataFrame | None:
        if self.bookings is None:
            return None
        from tatonne.competition.airline.fitting import fit_demand

        return fit_demand(self.bookings, self.periods)

    @cached_property
    def network(self) -> Network:
        """The whole network: the parts given in place and by tables, with any fitted demand."""
        network = Network(legs=self.legs, markets=self.markets, itineraries=self.itineraries)
        if self._demand is not None:
            network = with_demand(network, self._demand)
        if self.legs_table and self.itineraries_table:
            network @= read_network(self.legs_table, self.itineraries_table, self._demand)
        elif self.legs_table or self.itineraries_table:
            raise InputError("give both legs_table and itineraries_table")
        if self.seats is None:
            return network
        return network.replace(legs=[leg.replace(seats=self.seats) for leg in network.legs])

    @cached_property
    def _solver(self) -> Exact | Decomposition:
        fits = entries(compile_menus(self.network, self.periods)) <= MOST_ENTRIES
        is_exact = self.method == "exact" or (self.method == "auto" and fits)
        return (Exact if is_exact else Decomposition)(self.network, self.periods)

    def metric_names(self, plan: Plan) -> list[str]:
        if plan.agents:
            raise InputError("airline-pricing has no agents. Remove them: the airlines are named by their legs")
        airlines = self._solver.network.airlines
        airline_number(self.network, self.responder or airlines[0])
        return list(panels.meanings(airlines, POLICIES))

    def run(self, plan: Plan) -> Result:
        solver: Any = self._solver
        seeds, learning = range(plan.seed, plan.seed + plan.seeds), {}
        responder = self.responder or self.network.airlines[0]

        def learnt() -> Any:
            for done, policy in enumerate(solver.learn(getattr(solver, self.start)(), self.rounds), 1):
                if isinstance(solver, Exact) and done in log_spaced(1, self.rounds, _MARKS):
                    learning[done] = solver.exploitability(policy)
            return policy

        def response() -> Any:
            return solver.best_response(responder, getattr(solver, self.rival)())

        def judged(name: str, _: object) -> panels.Evaluation:
            policy = ({"learnt": learnt, "response": response}.get(name) or getattr(solver, name))()
            found = panels.Evaluation(*self._earnings(policy, seeds), *solver.paths(policy))
            advance(1)
            return found

        with progress("Pricing", len(POLICIES)) as advance:
            found = dict(zip(POLICIES, on_threads(judged, POLICIES), strict=True))
        sampled = None if isinstance(solver, Exact) else seeds
        result = panels.present(self.network, solver.menus, found, sampled, learning, self._demand)
        return result.answered(panels.answer(self.network, found, responder, self.rival))

    def _earnings(self, policy: Any, seeds: range) -> tuple[np.ndarray, np.ndarray]:
        """[seed, airline] revenues and [seed] exploitability. An exact answer has one row."""
        solver = self._solver
        if isinstance(solver, Exact):
            return solver.revenues(policy)[None], np.array([solver.exploitability(policy)])

        def earned(policy: Any) -> np.ndarray:
            return np.array([solver.revenues(policy, self.seasons, seed) for seed in seeds])

        revenues = earned(policy)
        gains = [
            (earned(solver.best_response(airline, policy)) - revenues)[:, own]
            for own, airline in enumerate(self.network.airlines)
        ]
        return revenues, max(gains, key=np.mean)
