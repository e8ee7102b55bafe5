"""What `.nfg` and `.efg` share: words, strings and exact numbers, with the line of any fault."""

import re
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache
from itertools import islice
from typing import NoReturn, TypeVar

import numpy as np
from numpy.dtypes import StringDType

from tatonne.core.errors import InputError, brief
from tatonne.games.normal_form import MOST_PLAYERS

Item = TypeVar("Item")
# A quote that is never closed takes the rest of the file with it, or each later one would be tried in turn.
_TOKEN = re.compile(r'("(?:[^"\\]|\\.)*+"|[{}]|[^\s{}",]+)|".*', re.DOTALL)
# Before Python 3.11.5, a possessive repeat of a group keeps what its last, failed try took. These avoid one.
_NUMBER = re.compile(r"[+-]?+(?:\d++/0*+[1-9]\d*+|(?:\d++\.?+\d*+|\.\d++)(?:[eE][+-]?\d{1,3})?)", re.ASCII)
_SPACED_NUMBER = rf"(?:[\s,]*+(?=[^\s,]{{1,400}}+(?![^\s,]))(?a:{_NUMBER.pattern})(?![^\s,]))"
_AT_A_TIME = 10_000


@lru_cache(4096)
def _number(word: str) -> Fraction | None:
    if len(word) <= 18 and word.isascii() and word.isdigit():
        return Fraction(int(word))
    return Fraction(word) if len(word) <= 400 and _NUMBER.fullmatch(word) else None


class Tokens:
    """A reader of a Gambit file's words, strings and numbers, which can name the line of any fault."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._read_from(0)

    def _read_from(self, offset: int) -> None:
        self._offset, self.position = offset, 0
        # Taken as they are needed, so that a game over a limit is refused at its header.
        self._unread = (match[1] or '"' for match in _TOKEN.finditer(self._text, offset))
        self._words: list[str] = []

    @property
    def next(self) -> str:
        """The next token, or nothing at the end."""
        if self.position >= len(self._words):
            self._words += islice(self._unread, _AT_A_TIME)
        return self._words[self.position] if self.position < len(self._words) else ""

    def _start_of(self, position: int) -> int:
        token = next(islice(_TOKEN.finditer(self._text, self._offset), max(position, 0), None), None)
        return token.start() if token else self._offset

    def fail(self, cause: str, position: int | None = None) -> NoReturn:
        position = min(self.position if position is None else position, len(self._words) - 1)
        line = self._text.count("\n", 0, self._start_of(position)) + 1
        raise InputError(f"line {line}: {cause}.")

    def _expected(self, what: str) -> NoReturn:
        # A string that lost its closing quote swallows text up to the next one, and the fault shows there.
        spanning = (i for i, word in enumerate(self._words[: self.position + 1]) if word[0] == '"' and "\n" in word)
        if '"' in self._words or '"' in self._unread:
            self.fail("a string has no closing quote", next(spanning, self.position))
        self.fail(f"expected {what}, but " + (f"found {brief(self.next)}" if self.next else "the file ends"))

    def word(self, what: str, *allowed: str) -> str:
        if (word := self.next.upper()) not in allowed:
            self._expected(what)
        self.position += 1
        return word

    @property
    def at_string(self) -> bool:
        return len(self.next) > 1 and self.next[0] == '"'

    def string(self, what: str) -> str:
        if not self.at_string:
            self._expected(f"{what} in double quotes")
        self.position += 1
        return re.sub(r'\\(["\\])', r"\1", self._words[self.position - 1][1:-1])

    def optional_string(self) -> str:
        return self.string("") if self.at_string else ""

    def number(self, what: str) -> Fraction:
        if (number := _number(self.next)) is None:
            self._expected(f"{what} (a number such as 2, 0.5 or 1/3)")
        self.position += 1
        return number

    def numbers(self, what: str, most: int) -> np.ndarray:
        """Up to so many numbers, as they are spelt. Fewer come back only if the file ends."""
        runs = [np.array([], StringDType())]
        offset = self._start_of(self.position) if self.next else len(self._text)
        while most and (run := re.compile(f"{_SPACED_NUMBER}{{1,{min(most, _AT_A_TIME)}}}").match(self._text, offset)):
            runs.append(np.array(run[0].replace(",", " ").split(), StringDType()))
            offset = run.end()
            most -= len(runs[-1])
        self._read_from(offset)
        if most and self.next:
            self.number(what)
        return np.concatenate(runs)

    def count(self, what: str, low: int = 0, high: int = 10**9) -> int:
        number = _number(self.next)
        if number is None or number.denominator != 1 or not low <= number <= high:
            self._expected(f"{what} (a whole number from {low}" + (f" to {high})" if high < 10**9 else ")"))
        self.position += 1
        return int(number)

    def braced(self, what: str, item: Callable[[], Item]) -> list[Item]:
        self.word(f"'{{' to open {what}", "{")
        items = []
        while self.next not in ("}", ""):
            items.append(item())
        self.word(f"'}}' to close {what}", "}")
        return items

    def header(self, kind: str, version: str) -> tuple[str, tuple[str, ...]]:
        """The title and the players."""
        for allowed in ((kind,), (version,), ("R", "D")):
            self.word(f"the header '{kind} {version} R'", *allowed)
        title = self.string("the title")
        players = self.braced("the list of players", lambda: self.string("'}' or a player's name"))
        if not 1 <= len(players) <= MOST_PLAYERS:
            self.fail(f"the game has {len(players)} players; give 1 to {MOST_PLAYERS}", self.position - 1)
        return title, tuple(name or f"Player {i + 1}" for i, name in enumerate(players))

    def payoffs(self, players: int) -> tuple[Fraction, ...]:
        """One payoff a player, and the brace that closes them."""
        start, payoffs = self.position, []
        while self.next != "}":
            payoffs.append(self.number("'}' or a payoff"))
        if len(payoffs) != players:
            self.fail(f"this outcome has {len(payoffs)} payoffs for {players} players", start)
        self.position += 1
        return tuple(payoffs)

    def end(self, after: str) -> None:
        if self.next:
            self._expected(f"the file to end after {after}")
