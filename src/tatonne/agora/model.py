"""A compiled model, and the price that it puts on a query."""

from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from tatonne.agora.arithmetic import Number, add, evaluate
from tatonne.agora.errors import AgoraError, Fault
from tatonne.agora.flat import WEI_PER_GRT
from tatonne.agora.index import Index
from tatonne.agora.matching import Matcher
from tatonne.agora.request import Request
from tatonne.agora.statements import Statement, captures_of, read_statements
from tatonne.agora.syntax import Field
from tatonne.agora.values import read_object
from tatonne.core.errors import brief

_MOST_WEI = 2**256 - 1


class Charge(NamedTuple):
    """What one root field adds, in exact GRT, and the statement that priced it."""

    field: str
    statement: Statement
    grt: Number


class Quote(NamedTuple):
    wei: int
    charges: tuple[Charge, ...]


class Model:
    """An Agora model, compiled once to cost many queries. `globals` and `variables` are JSON texts."""

    def __init__(self, text: str, globals: str = "") -> None:
        self.text = text
        self.statements = read_statements(text)
        self.globals = read_object(globals, "globals", "GlobalsParseError")
        self.captures = list(map(captures_of, self.statements))
        self.index = Index([statement.pattern for statement in self.statements])

    def cost(self, query: str, variables: str = "") -> int:
        """The price in wei."""
        return self.quote(query, variables).wei

    def quote(self, query: str, variables: str = "") -> Quote:
        """The price in wei, with the statement that matched each root field."""
        request = Request(query, variables)
        charges = []
        total: Number = Fraction(0)
        for field in request.root_fields():
            charges.append(self._charge(field, request))
            try:
                total = add(total, charges[-1].grt)
            except Fault as fault:
                raise AgoraError("CostModelFail", str(fault)) from None
        if isinstance(total, float):
            raise AgoraError("CostModelFail", f"the price is {total}, from a division by zero")
        return Quote(min(max(total.numerator * WEI_PER_GRT // total.denominator, 0), _MOST_WEI), tuple(charges))

    def _charge(self, field: Field, request: Request) -> Charge:
        for place in self.index.candidates(field, request):
            statement, matcher = self.statements[place], Matcher(request)
            try:
                if statement.pattern and not matcher.field(statement.pattern, field):
                    continue
                scope = matcher.captures, self.globals, request.spend
                if not statement.condition or evaluate(statement.condition, *scope):
                    return Charge(field.name, statement, evaluate(statement.price, *scope))
            except Fault as fault:
                raise AgoraError("CostModelFail", f"the statement on line {statement.line} fails: {fault}") from None
        raise AgoraError("QueryNotCosted", f"no statement matches {brief(field.name)}. End the model with a `default`")


_compiled = lru_cache(maxsize=16)(Model)


def cost(model: str, query: str, variables: str = "", globals: str = "") -> int:
    """A query's price in wei under a model's text, or an `AgoraError`. Recent models stay compiled."""
    return _compiled(model, globals).cost(query, variables)
