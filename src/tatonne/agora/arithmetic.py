"""Exact rationals with upstream's infinities and NaN, and the stack machine that evaluates expressions."""

import math
import operator
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import partial
from typing import NamedTuple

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
    if type(value) is not Fraction:
        return 0
    numerator, denominator = value.as_integer_ratio()
    return (abs(numerator) | denominator).bit_length()


def _calculate(operation: Callable[[Number, Number], Number], left: Number, right: Number) -> Number:
    if operation is operator.truediv and right == 0:
        return _sign(left) * math.inf
    if isinstance(left, float) or isinstance(right, float):
        return operation(_sign(left), _sign(right)) or Fraction(0)
    result = operation(left, right)
    if _bits(result) > MOST_BITS:
        raise Fault(f"a number grew past the limit of {MOST_BITS:,} bits")
    return result


def _compare(relation: Callable[[object, object], bool], left: Number, right: Number) -> bool:
    """NaN equals itself and is below every number."""
    return relation(_rank(left), _rank(right))


def _rank(number: Number) -> tuple[bool, Number]:
    is_nan = number != number
    return (False, 0.0) if is_nan else (True, number)


add = partial(_calculate, operator.add)
_RELATIONS = {"==": "eq", "!=": "ne", ">=": "ge", "<=": "le", ">": "gt", "<": "lt"}
_OPERATIONS: dict[str, Callable[[Number, Number], Number]] = {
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
    captures: Mapping[str, object],
    globals: Mapping[str, object],
    spend: Callable[[int], None] = lambda work: None,
) -> Number:
    """An expression's value, which for a condition is a bool. `spend` is told of the work, and may stop it."""
    stack: list[Number] = []
    spend(_STEP_WORK * len(program))
    for step in program:
        if isinstance(step, str):
            right = stack.pop()
            if (bits := _bits(stack[-1]) + _bits(right)) > _SHORT_BITS:
                spend(bits // _BITS_A_UNIT)
            stack[-1] = _OPERATIONS[step](stack[-1], right)
        elif isinstance(step, Name):
            stack.append(_look_up(step, captures if step.name in captures else globals))
        else:
            stack.append(step)
    return stack[0]


def _look_up(name: Name, values: Mapping[str, object]) -> Fraction | bool:
    if name.name not in values:
        raise Fault(f"{brief('$' + name.name)} is neither a capture nor a global. Give it in the globals")
    try:
        return (as_condition if name.is_condition else as_number)(values[name.name])
    except Fault as fault:
        raise Fault(f"{brief('$' + name.name)}: {fault}") from None
