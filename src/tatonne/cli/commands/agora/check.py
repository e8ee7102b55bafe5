import json
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from tatonne.cli import options
from tatonne.core.errors import InputError

if TYPE_CHECKING:
    from tatonne.agora.checking import Review


def main(
    model: Annotated[str, Argument(help="An Agora model: a file, or the text itself.")],
    globals: Annotated[str, Option(metavar="JSON", help="The model's globals, or a file of them.")] = "",
    as_json: options.Json = False,
) -> None:
    """Find a model's errors and surprises, and say what today's agent and gateway make of it."""
    from tatonne.agora.checking import check
    from tatonne.agora.flat import agent_accepts
    from tatonne.agora.inputs import text_or_file

    text, file = text_or_file(model)
    review = check(text, text_or_file(globals)[0])
    agent, gateway = _agent(review, agent_accepts(text.strip())), _gateway(review)
    if review.error:
        raise InputError(f"{file or 'the model'}: {review.error}. {agent} {gateway}")
    if as_json:
        today = {"agent_accepts": review.agent_accepts, "gateway_fee": review.gateway_fee}
        print(json.dumps({"statements": review.statements, "findings": [f._asdict() for f in review.findings]} | today))
    else:
        for found in review.findings:
            print(f"{file or 'model'}:{found.line}:{found.column}: {found.topic}: {found.message}")
        print(f"Valid Agora. Statements: {review.statements:,}. Warnings: {len(review.findings):,}.")
        print(agent, gateway, sep="\n")
    if review.findings:
        raise typer.Exit(1)


def _agent(review: "Review", accepts_trimmed: bool) -> str:
    if review.agent_accepts:
        harm = ", and indexer-service would then stop following price changes" if review.error else ""
        return f"Today's agent accepts it{harm}."
    if accepts_trimmed:
        return "Today's agent rejects it only for the white space or final newline around it."
    return "Today's agent rejects it: it takes only `default => x;` with a plain decimal x."


def _gateway(review: "Review") -> str:
    from tatonne.agora.inputs import in_grt

    if not review.gateway_fee:
        return "Today's gateway reads a fee of 0: it looks only for a plain number after the first `default`."
    fee = f"{review.gateway_fee} wei ({in_grt(review.gateway_fee)} GRT)"
    return f"Today's gateway reads {fee} a request, from the first `default` alone."
