"""Reading a cost or a condition, by operator precedence with explicit stacks."""

import re
from fractions import Fraction
from typing import Literal

from tatonne.agora.arithmetic import Name, Program
from tatonne.agora.errors import Fault
from tatonne.agora.syntax import NAME
from tatonne.agora.values import NUMBER, read_number
from tatonne.core.errors import brief

SPACE = r"[^\S\x1c-\x1f]"
_OPEN = re.compile(rf"\({SPACE}*+")
_CLOSE = re.compile(rf"{SPACE}*+\)")
_WORD = re.compile(rf"\$({NAME.pattern})|true|false")
_OPERATOR = re.compile(rf"{SPACE}++([-+*/]|&&|\|\|){SPACE}++|{SPACE}*+([=!<>]=|[<>]){SPACE}*+")
_CRAMPED = re.compile(rf"{SPACE}*+([-+*/]|&&|\|\|)")
_COMPARISON = 3
_BINDING = {"(": 0, "||": 1, "&&": 2, "-": 4, "+": 5, "/": 6, "*": 7}
_SURPRISES = {
    ("/", "*"): "`*` binds tighter than `/` in Agora: a / b * c is a / (b * c). Add parentheses",
    ("-", "+"): "`+` binds tighter than `-` in Agora: a - b + c is a - (b + c). Add parentheses",
}

Sort = Literal["number", "condition"]


class ExpressionReader:
    """Reads `text` from `offset`, which it moves on. `surprises` gathers the places that may mislead."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.offset = 0
        self.surprises: list[tuple[int, str]] = []

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self.text, self.offset):
            self.offset = found.end()
        return found

    def unexpected(self, wanted: str) -> Fault:
        rest = self.text[self.offset : self.offset + 20].partition("\n")[0]
        end = "the end" if self.offset == len(self.text) else "the end of the line"
        return Fault(f"expected {wanted}, found {brief(rest) if rest else end}", self.offset)

    def expression(self, sort: Sort) -> Program:
        start = self.offset
        self._program: list[Fraction | bool | Name | str] = []
        self._operands: list[Sort | int] = []  # A bare name can be either sort: it stands here by its place.
        self._waiting: list[tuple[str, int]] = []
        while True:
            while opening := self.take(_OPEN):
                self._waiting.append(("(", opening.start()))
            self._operand()
            while self.take(_CLOSE):
                self._reduce(1)
                if not self._waiting:
                    raise Fault("this `)` closes nothing", self.offset - 1)
                self._waiting.pop()
            if not (found := self.take(_OPERATOR)):
                break
            self._operator(found[1] or found[2], found.start(1 if found[1] else 2))
        if cramped := _CRAMPED.match(self.text, self.offset):
            raise Fault(f"`{cramped[1]}` needs a space on both sides", cramped.start(1))
        self._reduce(1)
        if self._waiting:
            raise self.unexpected("an operator or `)`")
        self._require(sort, f"expected a {sort} here", start)
        return tuple(self._program)

    def _operand(self) -> None:
        if number := self.take(NUMBER):
            value = read_number(number)
            if number[0].startswith("-") and value.denominator > 1:
                meaning = f"{number[1]} + 0.{number[2]}"
                self.surprises.append((number.start(), f"{number[0]} is {meaning} in Agora. Write (0 - x) to negate x"))
            self._operands.append("number")
            self._program.append(value)
        elif word := self.take(_WORD):
            self._operands.append(len(self._program) if word[1] else "condition")
            self._program.append(Name(word[1]) if word[1] else word[0] == "true")
        else:
            raise self.unexpected("a number such as 0.5, a $name or `(`")

    def _operator(self, symbol: str, offset: int) -> None:
        self._reduce(_BINDING.get(symbol, _COMPARISON))
        if self._waiting and (surprise := _SURPRISES.get((self._waiting[-1][0], symbol))):
            self.surprises.append((offset, surprise))
        self._waiting.append((symbol, offset))

    def _reduce(self, least_binding: int) -> None:
        while self._waiting and (binding := _BINDING.get(self._waiting[-1][0], _COMPARISON)) >= least_binding:
            symbol, offset = self._waiting.pop()
            sort: Sort = "condition" if binding < _COMPARISON else "number"
            for _ in range(2):
                self._require(sort, f"`{symbol}` needs a {sort} on each side", offset)
            self._program.append(symbol)
            self._operands.append("number" if binding > _COMPARISON else "condition")

    def _require(self, sort: Sort, complaint: str, offset: int) -> None:
        operand = self._operands.pop()
        if isinstance(operand, int) and isinstance(name := self._program[operand], Name):
            self._program[operand] = Name(name.name, sort == "condition")
        elif operand != sort:
            raise Fault(complaint, offset)
