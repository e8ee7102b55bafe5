"""Exact rationals with upstream's infinities and NaN, and the stack machine that evaluates expressions."""

import math
import operator
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

from tatonne.agora.errors import Fault
from tatonne.agora.values import as_condition, as_number
from tatonne.core.errors import brief

MOST_BITS = 32_768
_STEP_WORK = 5
"""What a step costs, in comparisons of matching."""
_SHORT_BITS, _BITS_A_UNIT = 256, 16
"""An operation on more bits than the first costs a comparison more for each of the second."""

Number = Fraction | float
"""A float is only ever an infinity or NaN."""


class Name(NamedTuple):
    """A capture or a global, read as a number unless it stands where a condition must."""

    name: str
    is_condition: bool = False


Program = tuple[Fraction | bool | Name | str, ...]
"""An expression in postfix order, so that no depth of parentheses needs recursion. Strings are operators."""


def _sign(number: Number) -> float:
    return number if isinstance(number, float) else float((number > 0) - (number < 0))


def _bits(value: Number | bool) -> int:
    """The length of the longer of a fraction's two parts."""
    return (abs(value.numerator) | value.denominator).bit_length() if type(value) is Fraction else 0


def _calculate(operation: Callable[[Any, Any], Any], left: Number, right: Number) -> Number:
    if operation is operator.truediv and right == 0:
        return _sign(left) * math.inf
    if isinstance(left, float) or isinstance(right, float):
        return operation(_sign(left), _sign(right)) or Fraction(0)
    result = operation(left, right)
    if _bits(result) > MOST_BITS:
        raise Fault(f"a number grew past the limit of {MOST_BITS:,} bits")
    return result


def _compare(relation: Callable[[Any, Any], bool], left: Number, right: Number) -> bool:
    """NaN equals itself and is below every number."""
    return relation(*((False, 0) if side != side else (True, side) for side in (left, right)))


add = partial(_calculate, operator.add)
_RELATIONS = {"==": "eq", "!=": "ne", ">=": "ge", "<=": "le", ">": "gt", "<": "lt"}
_OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "*": partial(_calculate, operator.mul),
    "/": partial(_calculate, operator.truediv),
    "+": add,
    "-": partial(_calculate, operator.sub),
    **{symbol: partial(_compare, getattr(operator, name)) for symbol, name in _RELATIONS.items()},
    "&&": operator.and_,
    "||": operator.or_,
}


def evaluate(
    program: Program,
    captures: Mapping[str, Any],
    globals: Mapping[str, Any],
    spend: Callable[[int], None] = lambda work: None,
) -> Any:
    """The value. `spend` is told of the work as it is done, and may stop it."""
    stack: list[Any] = []
    spend(_STEP_WORK * len(program))
    for step in program:
        if type(step) is str:
            right = stack.pop()
            if (bits := _bits(stack[-1]) + _bits(right)) > _SHORT_BITS:
                spend(bits // _BITS_A_UNIT)
            stack[-1] = _OPERATIONS[step](stack[-1], right)
        elif type(step) is Name:
            stack.append(_look_up(step, captures if step.name in captures else globals))
        else:
            stack.append(step)
    return stack[0]


def _look_up(name: Name, values: Mapping[str, Any]) -> Fraction | bool:
    if name.name not in values:
        raise Fault(f"{brief('$' + name.name)} is neither a capture nor a global. Give it in the globals")
    try:
        return (as_condition if name.is_condition else as_number)(values[name.name])
    except Fault as fault:
        raise Fault(f"{brief('$' + name.name)}: {fault}") from None
