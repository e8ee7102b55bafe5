from typing import Annotated

from typer import Argument, Context

from tatonne.cli import live_options as shared


def main(
    context: Context,
    name: Annotated[str, Argument(metavar="PRODUCT")],
    price: Annotated[float, Argument(help="Within its floor and ceiling.")],
    config: shared.Config = None,
    state: shared.State = None,
) -> None:
    """Make the daemon hold a product at a price, until `resume`."""
    from tatonne.live.ordering import pin

    print(f"The daemon will pin {pin(name, price, shared.state_from(context))} at {price:g} at its next cycle.")
