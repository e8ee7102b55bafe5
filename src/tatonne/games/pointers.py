"""The Numba types with which the loop calls learners.

A seat is some sixty machine words. Copying it into each call would cost more than most learners' work, so compiled
code gets a pointer that has the same attributes. That makes a step 2.5 to 5 times as fast. Numba's public interface
cannot lend an array from behind a pointer, so this uses `numba.core`. `tests/games/test_pointers.py` holds it to that.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, TypeVar

from numba import cfunc, typeof, types
from numba.core import cgutils
from numba.core.errors import NumbaError
from numba.core.imputils import impl_ret_borrowed
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import lower_builtin, lower_getattr_generic, models, register_model, type_callable

from tatonne.core.caches import numba_cache
from tatonne.core.errors import InputError
from tatonne.core.kernels import FAST_MATH
from tatonne.games.learners.contract import Round, Seat

if TYPE_CHECKING:
    from llvmlite.ir import IRBuilder, Value
    from numba.core.base import BaseContext
    from numba.core.typing import Signature
    from numba.core.typing.context import Context as TypingContext

_Answer = TypeVar("_Answer")
_VECTOR, _MATRIX = types.float64[::1], types.float64[:, ::1]
SEAT = types.NamedTuple(
    [types.int64, types.float64, _VECTOR, _MATRIX, _VECTOR, types.int64[:, ::1], _MATRIX, _VECTOR, _MATRIX], Seat
)


class _SeatPointer(types.CPointer):
    def __init__(self) -> None:
        super().__init__(SEAT)


register_model(_SeatPointer)(models.PointerModel)
ACT = types.int64(_SeatPointer(), types.int64, types.float64)
LEARN = types.boolean(_SeatPointer(), typeof(Round(0, 0, 0, 0.0, 0, 0, 0)))


@infer_getattr
class _Attributes(AttributeTemplate):
    key = _SeatPointer

    def generic_resolve(self, _: types.Type, name: str) -> types.Type | None:  # type: ignore[override]
        return SEAT[SEAT.fields.index(name)] if name in SEAT.fields else None


@lower_getattr_generic(_SeatPointer)
def _load_attribute(context: BaseContext, builder: IRBuilder, _: types.Type, seat: Value, name: str) -> Value:
    index = SEAT.fields.index(name)
    return impl_ret_borrowed(context, builder, SEAT[index], builder.load(cgutils.gep_inbounds(builder, seat, 0, index)))


def by_reference(seats: tuple[Seat, ...]) -> tuple[Seat, ...]:
    """In compiled code, pointers to the seats, good until the caller returns."""
    return seats


@type_callable(by_reference)
def _type_references(_: TypingContext) -> Callable[[types.BaseTuple], types.Type]:
    return lambda seats: types.UniTuple(_SeatPointer(), len(seats))


@lower_builtin(by_reference, types.BaseTuple)
def _make_references(context: BaseContext, builder: IRBuilder, signature: Signature, arguments: list[Value]) -> Value:
    pointers = [cgutils.alloca_once_value(builder, seat) for seat in cgutils.unpack_tuple(builder, arguments[0])]
    return context.make_tuple(builder, signature.return_type, pointers)


@cache
def function_pointer(function: Callable[..., _Answer], signature: Signature) -> Callable[..., _Answer]:
    """A learner's function, compiled. Ours are kept on disk."""
    is_ours = function.__module__.startswith("tatonne.")
    try:
        with numba_cache():
            return cfunc(signature, error_model="numpy", fastmath=FAST_MATH, cache=is_ours)(function)
    except NumbaError as error:
        cause = next((line for line in str(error).splitlines() if line.strip() and "pipeline" not in line), "")
        raise InputError(
            f"Numba cannot compile {function.__qualname__}: {cause}. Set compiled = False to run it as plain Python"
        ) from error
