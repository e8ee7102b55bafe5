"""A learning price for any Python service. It calls the very `act` and `learn` that the simulator calls."""

import json
import math
import struct
from io import BytesIO
from numbers import Real
from pathlib import Path
from typing import Any

import jax
import numpy as np
import polars as pl

from tatonne.core.contracts import Agent
from tatonne.core.errors import InputError, brief, located
from tatonne.core.files import draft_of
from tatonne.core.spec import as_data, build, explained
from tatonne.core.stored import arrays_in, if_damaged, versioned
from tatonne.pricing.sellers.tracker.agent import DemandTracker
from tatonne.pricing.service.stepping import program_for
from tatonne.pricing.trade import Window

FORMAT = 1
_MOST = 1e18


class Pricer:
    """Ask `propose` for a price, use it for a window, then tell `observe` what it sold.

    Keywords are the demand tracker's; or pass any other compiled seller as `agent`. `cost` is that of serving
    one query, and may be changed later. A pricer is not safe to share between threads.
    """

    def __init__(self, *, agent: Agent | None = None, cost: float = 0.0, seed: int = 0, **settings: Any) -> None:
        with explained():
            self.agent = (
                DemandTracker(**settings) if agent is None else agent.replace(**settings) if settings else agent
            )
        start = settings.get("start_price")
        if start is not None and not settings.get("floor", 0) <= start <= (settings.get("ceiling") or start):
            raise InputError(f"start_price = {start} must lie between the floor and the ceiling.")
        if not (isinstance(seed, int | np.integer) and 0 <= seed < 2**32):
            raise InputError(f"seed = {brief(seed)}: it should be a whole number from 0 to 2³² − 1.")
        self.cost, self.seed, self.windows = _amount("cost", cost), int(seed), 0
        leaves, structure = jax.tree.flatten(self.agent)
        self._program = program_for(structure, tuple(np.result_type(leaf) for leaf in leaves))
        self._settings = [float(leaf) for leaf in leaves]
        self._last = Window(math.nan, math.nan, 60.0, self.cost)
        self._state, price = self._program.start(self._message(0.0, self._last))
        self._price = float(price)

    def propose(self) -> float:
        """The price for the coming window. It stays the same until `observe` is called."""
        return self._bounded(self._price)

    def _bounded(self, price: float) -> float:
        """The learner rounds to float32, which must not carry a price past a bound."""
        low, high = max(getattr(self.agent, "floor", 0.0), self.cost), getattr(self.agent, "ceiling", None)
        return min(max(float(f"{price:.7g}"), low), high or math.inf)

    def observe(
        self, queries: float | None, seconds: float = 60.0, *, fees: float | None = None, price: float | None = None
    ) -> None:
        """Learn from one window. `queries` is None if it was not measured.

        `fees` is all that was paid, where that is known. `price` is the one really in force, if not the proposal.
        """
        window = Window(
            math.nan if queries is None else _amount("queries", queries),
            math.nan if fees is None else _amount("fees", fees),
            _amount("seconds", seconds, least=1e-6),
            _amount("cost", self.cost),
        )
        message = self._message(self.propose() if price is None else _amount("price", price), window)
        self._state, proposal = self._program.advance(message, self._state)
        self._price, self._last, self.windows = float(np.asarray(proposal)), window, self.windows + 1

    def _message(self, price: float, window: Window) -> np.ndarray:
        """Each argument of a compiled call costs microseconds, so all the scalars travel as one."""
        numbers = (price, *self._last[:4], *window[:4], *self._settings)
        return np.frombuffer(struct.pack(f"2I{len(numbers)}f", self.seed, self.windows, *numbers), np.uint32)

    def describe(self) -> dict[str, float]:
        """`policy_price` is the best known price, without any probing; `policy_spread` is the doubt about its log."""
        described = self._program.describe(self._message(0.0, self._last), self._state)
        return {name: float(np.asarray(value)) for name, value in described.items()}

    @property
    def best_price(self) -> float:
        """The price to leave in place when learning stops."""
        return self._bounded(self.describe().get("policy_price", self._price))

    def belief(self, prices: Any = None) -> pl.DataFrame:
        """The tracker's demand curve: queries a second at each price, as a median and an 80% interval."""
        if not isinstance(self.agent, DemandTracker):
            raise InputError("only the demand tracker has a belief about the demand curve.")
        state = jax.tree.map(np.asarray, self._program.unpack(self._state))
        return self.agent.demand_curve(state, self.best_price * np.geomspace(0.5, 2, 41) if prices is None else prices)

    def to_bytes(self) -> bytes:
        """The whole state, as NumPy arrays and JSON."""
        header = {"format": FORMAT, "agent": as_data(self.agent), "cost": self.cost, "seed": self.seed}
        header |= {"windows": self.windows, "price": self._price, "last": self._last[:4]}
        np.savez(buffer := BytesIO(), header=np.frombuffer(json.dumps(header).encode(), np.uint8), state=self._state)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, saved: bytes, agent: Agent | None = None) -> "Pricer":
        """Carry on exactly where `to_bytes` left off.

        `agent` replaces the saved settings, with new bounds for example. One of your own must be given this way,
        because loading imports nothing that a file names.
        """
        with if_damaged("this is not a saved pricer, or it is damaged"):
            arrays = arrays_in(BytesIO(saved))
            header, state = versioned(arrays["header"].tobytes(), FORMAT), arrays["state"]
            if agent is None and ":" in header["agent"]["kind"]:
                raise InputError(f"it holds a {header['agent']['kind']}. Pass one as agent=.")
            with explained("agent"):
                pricer = cls(agent=agent or build("seller", header["agent"]), cost=header["cost"], seed=header["seed"])
            pricer.windows, pricer._price, pricer._last = header["windows"], header["price"], Window(*header["last"])
        if (state.shape, state.dtype) != (pricer._state.shape, pricer._state.dtype):
            raise InputError("the saved state does not fit this agent's kind and sizes.")
        pricer._state = jax.device_put(state)
        return pricer

    def save(self, path: str | Path) -> None:
        """Write the state to a file, whole or not at all."""
        with draft_of(Path(path)) as draft:
            draft.write_bytes(self.to_bytes())

    @classmethod
    def load(cls, path: str | Path, agent: Agent | None = None) -> "Pricer":
        with located(path):
            if not Path(path).is_file():
                raise InputError("no such file.")
            return cls.from_bytes(Path(path).read_bytes(), agent)


def _amount(name: str, value: Any, least: float = 0) -> float:
    if isinstance(value, bool) or not isinstance(value, float | int | Real) or not least <= float(value) <= _MOST:
        raise InputError(f"{name} = {brief(value)}: it should be a finite number from {least:g} up.")
    return float(value)
