import json
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from tatonne.cli import options
from tatonne.core.errors import InputError, located

if TYPE_CHECKING:
    from tatonne.agora.log_pricing import Bill
    from tatonne.agora.model import Model, Quote


def main(
    model: Annotated[str, Argument(help="An Agora model: a file, or the text itself.")],
    query: Annotated[str | None, Argument(help="A GraphQL query: a file, or the text itself.")] = None,
    variables: Annotated[str, Option(metavar="JSON", help="The query's variables, or a file of them.")] = "",
    globals: Annotated[str, Option(metavar="JSON", help="The model's globals, or a file of them.")] = "",
    log: Annotated[list[str] | None, Option(metavar="FILE_OR_URL", help="Price a log instead. Repeatable.")] = None,
    deployment: Annotated[str | None, Option(metavar="ID", help="Price only this deployment in the log.")] = None,
    as_json: options.Json = False,
) -> None:
    """Price a query or a log, and say which statements matched."""
    from tatonne.agora.inputs import text_or_file
    from tatonne.agora.log_pricing import price_log
    from tatonne.agora.model import Model

    if (query is None) == (not log) or (log and variables) or (deployment and not log):
        raise InputError("give either a query, with any --variables, or --log FILE, with any --deployment.")
    (text, file), (globals, _) = text_or_file(model), text_or_file(globals)
    with located(file or "the model"):
        compiled = Model(text, globals)
    if log:
        _show_bill(price_log(compiled, log, deployment), compiled, as_json)
        return
    (text, file), (variables, _) = text_or_file(query or ""), text_or_file(variables)
    with located(file or "the query"):
        quote = compiled.quote(text, variables)
    _show_quote(quote, as_json)


def _show_quote(quote: "Quote", as_json: bool) -> None:
    from tatonne.agora.inputs import in_grt, one_line

    if as_json:
        fields = [
            {"field": it.field, "line": it.statement.line, "statement": it.statement.text} for it in quote.charges
        ]
        print(json.dumps({"wei": quote.wei, "grt": in_grt(quote.wei), "fields": fields}))
        return
    print(f"{quote.wei} wei ({in_grt(quote.wei)} GRT)")
    for charge in quote.charges:
        print(f"  {charge.field}: line {charge.statement.line}: {one_line(charge.statement)}")


def _show_bill(bill: "Bill", model: "Model", as_json: bool) -> None:
    from tatonne.agora.inputs import in_grt, one_line

    statements = {(statement.line, statement.column): statement for statement in model.statements}
    matches = [(statements[place], count) for place, count in bill.matches.most_common()]
    if as_json:
        used = [{"line": it.line, "statement": it.text, "matches": count} for it, count in matches]
        totals = {"wei": bill.wei, "grt": in_grt(bill.wei), "priced": bill.priced, "failures": bill.failures}
        print(json.dumps(totals | {"unreadable_lines": bill.log.unreadable.total(), "statements": used}))
    else:
        mean = in_grt(bill.wei // max(bill.priced, 1))
        print(f"{bill.wei} wei ({in_grt(bill.wei)} GRT) for {bill.priced:,} queries, {mean} GRT each")
        for statement, count in matches:
            print(f"{count:>12,}  line {statement.line}: {one_line(statement)}")
        for kind, count in bill.failures.most_common():
            print(f"{count:,} not priced, {kind}. The first: {bill.first_failures[kind]}")
        for problem in bill.log.problems():
            print(problem)
    if bill.failures:
        raise typer.Exit(1)
