"""Playing state update blocks in cadCAD's order, and with its copies."""

import dis
import inspect
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from types import FunctionType
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from tatonne.core.errors import InputError, brief
from tatonne.interop.cadcad.models import Model

Row = dict[str, Any]
"""A model's state. Its values are whatever the model keeps."""
Policy = Callable[..., Mapping[str, object]]
"""A model's function that gives signals."""
Update = Callable[..., tuple[str, object]]
"""A model's function that gives a variable's name and its new value."""
Given = TypeVar("Given")
Copies = Literal["block", "call", "none"]
_IMMUTABLE = frozenset({float, int, bool, str, type(None), np.float64, np.float32, np.int64, np.bool_})
_POLICY_ARGUMENTS = ("params", "substep", "history", "state")


class Block(NamedTuple):
    """One state update block: the policies that give signals, and the updates that read them."""

    substep: int
    policies: tuple[Policy, ...]
    updates: tuple[Update, ...]


def blocks_of(model: Model, copies: Copies, additional_objs: object) -> tuple[Block, ...]:
    """The model's blocks, checked, with every function ready to take the usual arguments."""
    written = list(model.blocks.values()) if isinstance(model.blocks, Mapping) else model.blocks
    if not isinstance(written, Sequence) or not written:
        raise InputError(f"state_update_blocks = {brief(model.blocks)}: give a list of blocks")

    def ready(place: str, function: Callable[..., Given], arguments: Sequence[str]) -> Callable[..., Given]:
        if additional_objs is not None and _takes(function, len(arguments) + 1):
            function = _with_last_argument(function, additional_objs)
        elif not _takes(function, len(arguments)):
            if not _takes(function, len(arguments) + 1):
                raise InputError(f"{place} should be a function of ({', '.join(arguments)}), not {brief(function)}")
            function = _with_last_argument(function, None)
        return _with_own_copies(function) if copies == "call" else function

    blocks = []
    for index, block in enumerate(written):
        place = f"state_update_blocks.{index}"
        if not isinstance(block, Mapping) or not block.keys() & {"policies", "behaviors", "variables", "states"}:
            raise InputError(f"{place} = {brief(block)}: a block is a dict with policies and variables")
        policies = block.get("policies", block.get("behaviors")) or {}
        updates = dict(block.get("variables", block.get("states")) or {}) | dict(enumerate(model.exogenous))
        blocks.append(
            Block(
                index + 1,
                tuple(ready(f"{place}.policies.{n}", f, _POLICY_ARGUMENTS) for n, f in policies.items()),
                tuple(ready(f"{place}.variables.{n}", f, (*_POLICY_ARGUMENTS, "signals")) for n, f in updates.items()),
            )
        )
    return tuple(blocks)


def _takes(function: Callable[..., object], count: int) -> bool:
    try:
        inspect.signature(function).bind(*range(count))
    except TypeError:
        return False
    return True


def _with_last_argument(function: Callable[..., Given], last: object) -> Callable[..., Given]:
    return lambda *arguments: function(*arguments, last)


def _with_own_copies(function: Callable[..., Given]) -> Callable[..., Given]:
    """As radCAD calls it: what it changes in place, no other function sees."""

    def call(params: object, substep: int, history: list[list[Row]], *rest: Row) -> Given:
        return function(params, substep, history, *map(_copied, rest))

    vars(call)["copies_for"] = function  # for `may_read_history`
    return call


def _copied(row: Row) -> Row:
    if _IMMUTABLE.issuperset(map(type, row.values())):
        return row.copy()
    return row | deepcopy({name: value for name, value in row.items() if type(value) not in _IMMUTABLE})


def may_read_history(blocks: Sequence[Block]) -> bool:
    """False only if every function is a plain one whose code never names its third argument."""
    for function in (function for block in blocks for function in (*block.policies, *block.updates)):
        function = getattr(function, "copies_for", function)
        if not isinstance(function, FunctionType) or function.__code__.co_argcount < len(_POLICY_ARGUMENTS):
            return True
        telling = {function.__code__.co_varnames[2], "locals", "vars", "eval"}
        for instruction in dis.get_instructions(function):
            names = instruction.argval if isinstance(instruction.argval, tuple) else [instruction.argval]
            if telling.intersection(name for name in names if isinstance(name, str)):
                return True
    return False


class Run:
    """One run in progress. `history` has a list of rows for each step, one for each block; the first is the start."""

    def __init__(
        self, model: Model, blocks: Sequence[Block], params: object, first: Row, copies: Copies, keeps_history: bool
    ) -> None:
        self.history, self.row = [[first]], first
        self._params, self._keeps_history, self._processes = params, keeps_history, model.env_processes
        # Python unpacks a plain tuple faster than a named one.
        self._blocks = [(block.substep, block.policies, block.updates) for block in blocks]
        self._combine, *self._finishing = model.policy_ops
        # While the state holds only numbers and text, a shallow copy is as good as a deep one.
        self._thorough_copy = _copied if copies == "block" else dict.copy
        is_flat = _IMMUTABLE.issuperset(map(type, first.values())) and not model.env_processes
        self._copy = dict.copy if is_flat else self._thorough_copy

    def step(self) -> Row:
        """Play every block once, and return the last one's row."""
        # This loop is all that a step costs beside the model's own functions, so it is written out flat.
        params, history, row, rows = self._params, self.history, self.row, []
        timestep, combine, finishing = row["timestep"] + 1, self._combine, self._finishing
        for substep, policies, updates in self._blocks:
            row = self._copy(row)
            signals: Row = {}
            for policy in policies:
                sent = policy(params, substep, history, row)
                for name in sent:
                    signals[name] = combine(signals[name], sent[name]) if name in signals else sent[name]
            for finish in finishing:
                signals = dict(zip(signals, map(finish, signals.values()), strict=True))
            written = []
            for update in updates:
                written.append(update(params, substep, history, row, signals))
            for name, value in written:
                row[name] = value
                if type(value) not in _IMMUTABLE:
                    self._copy = self._thorough_copy
            if self._processes:
                row.update(self._environment(row))
            row["substep"], row["timestep"] = substep, timestep
            rows.append(row)
        if self._keeps_history:
            history.append(rows)
        self.row = row
        return row

    def _environment(self, row: Row) -> Row:
        """A process is a function of the row, a list of functions of the value, or a constant."""
        changes = {}
        for name, process in self._processes.items():
            if name not in row:
                continue
            if isinstance(process, list):
                changes[name] = row[name]
                for function in process:
                    changes[name] = function(self._params, changes[name])
            else:
                changes[name] = process(row, self._params, row[name]) if callable(process) else process
        return changes
