"""Finding a model's parts in a module, or in an object of cadCAD's or radCAD's."""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from operator import add
from typing import Any, NamedTuple

import numpy as np

from tatonne.core.errors import InputError, brief
from tatonne.core.kinds import users_object

_USUAL_NAMES = {
    "initial_state": ("initial_state", "genesis_states", "genesis_state", "initial_conditions", "state_variables"),
    "blocks": ("state_update_blocks", "partial_state_update_blocks", "partial_state_update_block", "psubs", "PSUBs"),
    "params": ("params", "sys_params", "system_params", "system_parameters", "parameters"),
}


class Model(NamedTuple):
    """A model as it was written. A parameter that is a list has a value for each subset of a sweep."""

    initial_state: object = None
    blocks: object = None
    params: object = None
    env_processes: Mapping[str, object] = {}
    policy_ops: Sequence[Callable[..., object]] = (add,)
    exogenous: Sequence[Callable[..., tuple[str, object]]] = ()
    """Updates that cadCAD adds to every block."""
    is_radcad: bool = False


def loaded(value: object) -> Any:
    """What a `module:name` names. Anything else is itself.

    Many models draw their initial state as they are imported, so the global generators are seeded for that.
    """
    if not isinstance(value, str):
        return value
    seed_globally(0)
    return users_object(value, "the model's", "module:name")


def seed_globally(seed: int) -> None:
    """Neither library seeds anything, and their models draw from these two."""
    random.seed(seed)
    np.random.seed(seed)


def as_dict(values: object) -> dict[str, object]:
    """radCAD also takes dataclasses."""
    if is_dataclass(values):
        return {field.name: getattr(values, field.name) for field in fields(values)}
    if not isinstance(values, Mapping | None):
        raise InputError(f"{brief(values)} should be a dict by name")
    return dict(values or {})


def model_in(source: Any) -> Model:
    """Of a module; a radCAD Model, Simulation or Experiment; or a cadCAD Experiment or Configuration."""
    if _comes_from(source, "radcad"):
        simulations = getattr(source, "simulations", [source])
        _require_one(len(simulations), "simulations")
        model = getattr(simulations[0], "model", simulations[0])
        return Model(model.initial_state, model.state_update_blocks, model.params, is_radcad=True)
    if _comes_from(source, "cadCAD"):
        return _of_configurations(getattr(source, "configs", [source]))
    held = dict(source) if isinstance(source, Mapping) else getattr(source, "__dict__", {})
    # An object of either library says more than loose names do.
    for value in held.values():
        if (_comes_from(value, "cadCAD") and getattr(value, "configs", None)) or (
            _comes_from(value, "radcad") and hasattr(value, "state_update_blocks")
        ):
            return model_in(value)
    parts: dict[str, Any] = {part: held[n] for part, names in _USUAL_NAMES.items() for n in names[::-1] if n in held}
    return Model(**parts)


def _comes_from(value: object, library: str) -> bool:
    return any(cls.__module__.partition(".")[0] == library for cls in type(value).__mro__)


def _require_one(count: int, what: str) -> None:
    if count != 1:
        raise InputError(f"the experiment holds {count} {what}, and a world is one. Give that one as the model")


def _of_configurations(configurations: Sequence[Any]) -> Model:
    """cadCAD has made one for each subset and run."""
    _require_one(len({configuration.simulation_id for configuration in configurations}), "models")
    subsets = {each.sim_config.get("subset_id", 0): each.sim_config.get("M") for each in configurations}
    rows = [row if isinstance(row, Mapping) else {} for row in subsets.values()]  # with no parameters, it is [{}]
    first = configurations[0]
    return Model(
        first.initial_state,
        first.partial_state_update_blocks,
        {name: [row[name] for row in rows] for name in rows[0]},
        first.env_processes,
        first.policy_ops,
        list(first.exogenous_states.values()),
    )
