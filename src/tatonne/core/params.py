"""Settings that JAX can trace: numbers are leaves, so changing one does not compile again."""

from collections.abc import Iterable
from typing import Annotated, Self, get_args

import jax
import numpy as np
from pydantic import BeforeValidator

from tatonne.core.spec import Spec

STATIC = "static"
"""Mark a float field `Annotated[float, STATIC]` when it decides a shape or a Python branch."""
LEAF = "leaf"
"""Mark an int or bool field `Annotated[int, LEAF]` when it is only computed with."""


def _finite_array(value: object) -> np.ndarray:
    try:
        array = np.asarray(value, dtype=float)
    except TypeError as error:
        raise ValueError("it should be a list of numbers") from error
    if not np.isfinite(array).all():
        raise ValueError("it should hold finite numbers only")
    return array


Numbers = Annotated[np.ndarray, BeforeValidator(_finite_array)]


class Params(Spec):
    """A `Spec` that is also a pytree. Floats, arrays and nested `Params` are leaves; the rest is static."""

    def __class_getitem__(cls, _: object) -> type[Self]:
        """`World[State]` informs a type checker alone. Pydantic would make a new class of it."""
        return cls

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: object) -> None:
        traced = [
            name
            for name, field in cls.model_fields.items()
            if STATIC not in field.metadata and (LEAF in field.metadata or _holds_numbers(field.annotation))
        ]
        static = [name for name in cls.model_fields if name not in traced]

        def flatten(part: Params) -> tuple[list[object], tuple[object, ...]]:
            return [getattr(part, name) for name in traced], tuple(getattr(part, name) for name in static)

        def unflatten(fixed: tuple[object, ...], leaves: Iterable[object]) -> Params:
            return cls.model_construct(None, **dict(zip([*traced, *static], [*leaves, *fixed], strict=True)))

        jax.tree_util.register_pytree_node(cls, flatten, unflatten)


def _holds_numbers(annotation: object) -> bool:
    if isinstance(annotation, type) and issubclass(annotation, float | np.ndarray | Params):
        return True
    return any(map(_holds_numbers, get_args(annotation)))
