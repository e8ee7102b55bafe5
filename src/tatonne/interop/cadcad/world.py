"""An existing cadCAD or radCAD model as a world with no agents."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence, Sized
from copy import copy, deepcopy
from dataclasses import dataclass, field, is_dataclass, replace
from decimal import Decimal
from functools import cached_property
from math import isnan
from numbers import Real
from typing import Annotated, Any, ClassVar, NoReturn, Self

import numpy as np
from pydantic import Field, model_validator

from tatonne.core.contracts import Key, Outcome, Totals, World
from tatonne.core.errors import InputError, brief, located, suggest
from tatonne.core.result import KEYS, Result
from tatonne.core.users_code import place_of_error
from tatonne.interop.cadcad.blocks import Block, Copies, Row, Run, blocks_of, may_read_history
from tatonne.interop.cadcad.models import Model, as_dict, loaded, model_in, seed_globally
from tatonne.interop.cadcad.presenting import explained

_BOOKKEEPING = ("simulation", "subset", "run", "substep", "timestep")
_TAKEN = (*KEYS, "reward", "return", "episodes")
_NUMBERS = (float, int, np.bool_, Decimal, Real)
_SUMMARIES = (":sum", ":min", ":max")
"""Endings of the levels that carry each signal's summary out of a run."""
_NOTHING = Outcome({}, {})


@dataclass
class _State:
    run: Run
    unread: list[Row] = field(default_factory=list)
    """The last row of each step since the signals were last described."""
    summaries: dict[str, tuple[float, float, float]] = field(default_factory=dict)
    """Each signal's sum, least and greatest so far."""


class CadcadWorld(World):
    """The model runs unchanged, and neither library need be installed.

    Seed n is cadCAD's run n + 1, with `random` and NumPy's global generator seeded with n. Each number in the state is
    a signal, and each collection gives `NAME_count`. A signal's metrics are its mean over the steps, `NAME_end`,
    `NAME_min` and `NAME_max`.

    Example:
        >>> import tatonne
        >>> from tatonne.interop import CadcadWorld
        >>> def grow(params, substep, history, state, signals):
        ...     return "size", params["rate"] * state["size"]
        >>> blocks = [{"policies": {}, "variables": {"size": grow}}]
        >>> world = CadcadWorld(initial_state={"size": 1}, state_update_blocks=blocks, params={"rate": [2]})
        >>> tatonne.run(world, steps=8, seeds=1).answer
        'The model made 1 run of 8 steps. Size ends at 256, and ranges from 2 to 256.'
    """

    compiled: ClassVar[bool] = False

    model: object = None
    """A module or `module:name`, or from Python the object: a radCAD Model or Simulation, or a cadCAD Experiment."""
    initial_state: object = None
    """The state's variables, or their `module:name`. With a `model`, only those to change."""
    state_update_blocks: object = None
    """The blocks, or their `module:name`."""
    params: object = None
    """The parameters, or their `module:name`. With a `model`, only those to change. A list is a sweep."""
    subset: Annotated[int, Field(ge=0)] | None = None
    """Which place of the parameters' lists to run. By default, each is a compared case."""
    signals: dict[str, object] = Field(default_factory=dict)
    """More signals: functions of the state, or their `module:name`."""
    env_processes: object = None
    """As in cadCAD: applied after each block."""
    policy_ops: object = None
    """As in cadCAD: how signals that share a name are combined. By default they are added."""
    additional_objs: Any = None
    """As in cadCAD: a last argument for the functions that take one."""
    copies: Copies | None = None
    """When the state is deep-copied: for each block as in cadCAD, or for each call as in a radCAD `model`."""
    declared: dict[str, object] = Field(default_factory=dict, exclude=True, repr=False)
    """The state and parameters as first given, so that a later change cannot add a misspelt name."""
    seed_number: int | None = Field(default=None, exclude=True, repr=False)

    @model_validator(mode="wrap")
    @classmethod
    def _keep_as_declared(cls, settings: object, handler: Callable[[object], Self]) -> Self:
        """`--set` can change a table, but not a dataclass. It turns a `module:name` into a table's `kind`."""
        if not isinstance(settings, Mapping) or settings.get("model") is not None:
            return handler(settings)
        declared = dict(settings.get("declared", {}))
        for part in ("initial_state", "params"):
            given = settings.get(part)
            if given is not None and not isinstance(given, str) and part not in declared:
                with located(part):
                    settings = {**settings, part: as_dict(given)}
                declared[part] = None if ":" in str(settings[part].get("kind")) else given
        return handler({**settings, "declared": declared})

    @model_validator(mode="after")
    def _loads(self) -> Self:
        """Now, while the scenario's folder is known."""
        _ = self._blocks, self._signals
        if self.subset is not None and self.subset >= self._subsets:
            raise InputError(f"subset = {self.subset}: the parameters have {self._subsets}, counted from 0")
        return self

    @cached_property
    def _written(self) -> Model:
        """The model before any changes to its state or parameters."""
        model = Model() if self.model is None else model_in(loaded(self.model))
        whole = {"blocks": self.state_update_blocks, "env_processes": self.env_processes, "policy_ops": self.policy_ops}
        for part in ("initial_state", "params"):
            given = getattr(self, part)
            named = given.get("kind") if isinstance(given, Mapping) else given
            is_named = isinstance(named, str) and ":" in named
            whole[part] = named if is_named else self.declared.get(part, given if isinstance(given, str) else None)
        model = model._replace(**{part: loaded(value) for part, value in whole.items() if value is not None})
        for part, name in (("initial_state", "initial_state"), ("blocks", "state_update_blocks")):
            if getattr(model, part) is None:
                raise InputError(f'no {name} was found. Give it, as in {name} = "module:name"')
        return model

    @cached_property
    def _values(self) -> dict[str, dict[str, object]]:
        """The state and the parameters, with their changes."""
        found = {}
        for part in ("initial_state", "params"):
            with located(part):
                written, given = as_dict(getattr(self._written, part)), getattr(self, part)
                changes = {} if isinstance(given, str) else as_dict(given)
                changes = {name: value for name, value in changes.items() if name != "kind" or name in written}
                _require_known(changes, written)
                for name, value in changes.items():
                    if isinstance(value, list) and not value and part == "params":
                        raise InputError(f"{name} is an empty list. A list is a sweep, so write an empty one as [[]]")
            found[part] = written | changes
        return found

    @cached_property
    def _blocks(self) -> tuple[Block, ...]:
        return blocks_of(self._written, self._copies, loaded(self.additional_objs))

    @cached_property
    def _signals(self) -> dict[str, Callable[[Row], object]]:
        return {name: loaded(function) for name, function in self.signals.items()}

    @property
    def _copies(self) -> Copies:
        return self.copies or ("call" if self._written.is_radcad else "block")

    @cached_property
    def _subsets(self) -> int:
        lists = [values for values in self._values["params"].values() if isinstance(values, list)]
        return max(map(len, lists), default=1)

    @property
    def comparisons(self) -> dict[str, dict[str, dict[str, int]]]:
        """The model's own sweep, as an axis of the scenario's `[compare]`."""
        cases = {f"subset {subset}": {"world.subset": subset} for subset in range(self._subsets)}
        return {"subset": cases} if self.subset is None and len(cases) > 1 else {}

    def refuse_additions(self, written: object) -> None:
        """Raise `InputError` if a change has added a name to a state or parameters that the scenario spells out.

        Args:
            written: The world's table as the scenario has it, before any changes.
        """
        for part in ("initial_state", "params"):
            spelt_out = written.get(part) if isinstance(written, Mapping) else None
            if self.declared.get(part) is not None and isinstance(spelt_out, Mapping):
                with located(part):
                    _require_known(getattr(self, part), spelt_out)

    def for_seed(self, seed: int) -> Self:
        """Tell the world which seed it is about to play.

        Args:
            seed: The seed's number.

        Returns:
            A copy that seeds the global generators with that number.
        """
        return self.model_copy(update={"seed_number": seed})

    def rows(self, steps: int, seed: int = 0) -> list[Row]:
        """Play one run, and give it as cadCAD does.

        Args:
            steps: How many to play.
            seed: Seed n is cadCAD's run n + 1.

        Returns:
            The initial state, and then the whole state after every block of every step.
        """
        state = _State(self._run(seed, keeps_history=True))
        for _ in range(steps):
            self.step(None, state, {})
        return [row for rows in state.run.history for row in rows]

    def _run(self, seed: int, keeps_history: bool) -> Run:
        subset, written = self.subset or 0, self._written.params
        # A short list holds its last value, as in radCAD.
        chosen = {
            name: values[min(subset, len(values) - 1)] if isinstance(values, list) and values else values
            for name, values in self._values["params"].items()
        }
        params: object = chosen
        if is_dataclass(written):
            params = copy(written)
            for name, value in chosen.items():
                object.__setattr__(params, name, value)  # it may be frozen
        first = self._values["initial_state"] | dict(zip(_BOOKKEEPING, (0, subset, seed + 1, 0, 0), strict=True))
        seed_globally(seed)
        return Run(self._written, self._blocks, deepcopy(params), deepcopy(first), self._copies, keeps_history)

    def init(self, key: Key) -> _State:
        seed = int(key[0]) if self.seed_number is None else self.seed_number
        return _State(self._run(seed, may_read_history(self._blocks)))

    def step(self, key: Key | None, state: _State, actions: Mapping[str, object]) -> tuple[_State, Outcome]:
        try:
            state.unread.append(state.run.step())
        except Exception as error:
            _blame(error, state.run.row)
        return state, _NOTHING

    def describe(self, state: _State) -> dict[str, float]:
        rows, state.unread = state.unread, []
        try:
            series = self._series(rows or [state.run.row])
        except Exception as error:
            _blame(error, state.run.row)
        for name, values in series.items() if rows else ():
            total, least, most = state.summaries.get(name, (0.0, np.inf, -np.inf))
            total += sum(values)
            # Python's `min` and `max` would pass over a NaN.
            ends = (np.nan, np.nan) if isnan(total) else (min(least, min(values)), max(most, max(values)))
            state.summaries[name] = total, *ends
        levels = {name: values[-1] for name, values in series.items()}
        for name, (total, least, most) in state.summaries.items():
            levels |= {f"{name}:sum": total, f"{name}:min": least, f"{name}:max": most}
        return levels

    def _series(self, rows: list[Row]) -> dict[str, list[float]]:
        """A variable is what its last value is. Where an earlier one was something else, it is NaN."""
        series = {}
        for name, last in rows[-1].items():
            if name in _BOOKKEEPING:
                continue
            if isinstance(last, _NUMBERS) or last is None:
                series[f"{name}_" if name in _TAKEN else str(name)] = _column(rows, name)
            elif isinstance(last, Sized) and not isinstance(last, str) and getattr(last, "shape", None) != ():
                collections = (row.get(name) for row in rows)
                counts = [len(each) if isinstance(each, Sized) else None for each in collections]
                series[f"{name}_count"] = _as_numbers(counts)
        return series | {name: _as_numbers(list(map(function, rows))) for name, function in self._signals.items()}

    def summarise(self, totals: Totals) -> dict[str, np.ndarray]:
        final, metrics = totals.final, {}
        for name in (name for name in final if f"{name}:sum" in final and not np.isnan(final[name]).all()):
            metrics[name] = final[f"{name}:sum"] / totals.steps
            metrics |= {f"{name}_end": final[name], f"{name}_min": final[f"{name}:min"]}
            metrics[f"{name}_max"] = final[f"{name}:max"]
        # A variable that the model itself calls `price_max` keeps that name.
        return metrics | {name: final[f"{name}:sum"] / totals.steps for name in metrics if f"{name}:sum" in final}

    def present(self, result: Result) -> Result:
        tables = dict(result.tables)
        if "series" in tables:
            unwanted = [name for name in tables["series"].columns if name.endswith(_SUMMARIES)]
            kept = tables["series"].drop(unwanted)
            tables["series"] = kept[[column.name for column in kept if column.count()]]
        return explained(replace(result, tables=tables).with_default_panels())


def _require_known(names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise InputError(f"the model has no {brief(name)}. {suggest(name, known)}")


def _column(rows: list[Row], name: str) -> list[float]:
    try:
        return [float(row[name]) for row in rows]
    except (KeyError, TypeError, ValueError):
        return _as_numbers([row.get(name) for row in rows])


def _as_numbers(values: Sequence[object]) -> list[float]:
    return [float(value) if isinstance(value, _NUMBERS) else np.nan for value in values]


def _blame(error: Exception, row: Row) -> NoReturn:
    when = f"in step {row['timestep'] + 1} of run {row['run']}"
    if place := place_of_error(error):
        raise InputError(f"{place}: {type(error).__name__}: {error}, {when}.") from error
    rule = "A policy returns a dict of signals, and an update returns (name, value)"
    raise InputError(f"the model could not be played {when}: {error}. {rule}.") from error
