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
_NOTHING = Fraction(0)


class Charge(NamedTuple):
    """What one root field adds to a query's price.

    Attributes:
        field: The field's name.
        statement: The statement that priced it, with its `text` and its `line`.
        grt: The exact amount.
    """

    field: str
    statement: Statement
    grt: Number


class Quote(NamedTuple):
    """A query's price.

    Attributes:
        wei: The sum of the charges, rounded down.
        charges: One for each root field.
    """

    wei: int
    charges: tuple[Charge, ...]


class Model:
    """An Agora model, compiled once in order to price many queries.

    Args:
        text: The model's statements.
        globals: Its global values, as the text of a JSON object.

    Raises:
        AgoraError: If the model or its globals cannot be read.

    Example:
        >>> from tatonne import agora
        >>> model = agora.Model("query { pools(first: $n) } => 2 * $n; default => 1;")
        >>> model.cost("{ pools(first: 5) { id } swaps { id } }") // agora.WEI_PER_GRT
        11
    """

    def __init__(self, text: str, globals: str = "") -> None:
        self.text = text
        self.statements = read_statements(text)
        self.globals = read_object(globals, "globals", "GlobalsParseError")
        self.captures = list(map(captures_of, self.statements))
        self.index = Index([statement.pattern for statement in self.statements])

    def cost(self, query: str, variables: str = "") -> int:
        """Price a query.

        Args:
            query: GraphQL text.
            variables: The query's variables, as the text of a JSON object.

        Returns:
            The price in wei.

        Raises:
            AgoraError: If the query cannot be read, or has no price.
        """
        return self.quote(query, variables).wei

    def quote(self, query: str, variables: str = "") -> Quote:
        """Price a query, and say how the price came about.

        Args:
            query: GraphQL text.
            variables: The query's variables, as the text of a JSON object.

        Returns:
            The price in wei, with the statement that matched each root field.

        Raises:
            AgoraError: If the query cannot be read, or has no price.
        """
        return self.quote_request(Request(query, variables))

    def quote_request(self, request: Request) -> Quote:
        """Price a query that has been parsed already.

        Args:
            request: The query with its variables.

        Returns:
            What `quote` gives for their texts.
        """
        charges = []
        total: Number = _NOTHING
        for field in request.root_fields():
            charge = self._charge(field, request)
            charges.append(charge)
            try:
                total = add(total, charge.grt)
            except Fault as fault:
                raise AgoraError("CostModelFail", str(fault)) from None
        if isinstance(total, float):
            raise AgoraError("CostModelFail", f"the price is {total}, from a division by zero")
        wei = total.numerator * WEI_PER_GRT // total.denominator
        return Quote(min(max(wei, 0), _MOST_WEI), tuple(charges))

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
    """Price a query under a model's text. Recent models stay compiled.

    Args:
        model: The model's statements.
        query: GraphQL text.
        variables: The query's variables, as the text of a JSON object.
        globals: The model's global values, in the same form.

    Returns:
        The price in wei.

    Raises:
        AgoraError: If any of the texts cannot be read, or the query has no price.

    Example:
        >>> from tatonne import agora
        >>> agora.cost("default => 0.00002;", "{ pools { id } }")
        20000000000000
    """
    return _compiled(model, globals).cost(query, variables)
