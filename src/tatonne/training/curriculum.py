"""A curriculum: fields of the world that start at easier values, and reach their own as training goes on."""

from collections.abc import Mapping
from copy import copy

from tatonne.core.errors import InputError, located, suggest
from tatonne.core.spec import Spec, explained

_RISING_SHARE = 0.5  # of the first stage. The rest is played in the world as written.


def eased(world: object, curriculum: Mapping[str, float], progress: float) -> object:
    """The world at some share of the first stage. `curriculum` gives each field's first value, by its path."""
    risen = min(progress / _RISING_SHARE, 1.0)
    for path, first in curriculum.items():
        with located(f"training.curriculum.{path}"), explained():
            world = _moved(world, path.removeprefix("world.").split("."), first, risen)
    return world


def _moved(part: object, path: list[str], first: float, risen: float) -> object:
    if not path:
        if not isinstance(part, float):
            raise InputError("only a field that holds a real number can change by degrees")
        return first + risen * (part - first)
    name, fields = path[0], dict(part) if isinstance(part, Spec) else getattr(part, "__dict__", {})
    if name not in fields:
        raise InputError(f"{type(part).__name__} has no field {name!r}. {suggest(name, fields)}")
    value = _moved(fields[name], path[1:], first, risen)
    if isinstance(part, Spec):
        return part.replace(**{name: value})
    changed = copy(part)
    vars(changed)[name] = value
    return changed
