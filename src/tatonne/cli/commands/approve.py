from typer import Context

from tatonne.cli import live_options as shared


def main(
    context: Context, names: shared.Products = None, config: shared.Config = None, state: shared.State = None
) -> None:
    """Let `serve --approve` post the prices that `status` shows as waiting."""
    from tatonne.live.ordering import approve

    approved = approve(*names or (), state=shared.state_from(context))
    lines = [f"Approved {price:g} for {name}." for name, price in approved.items()]
    print("\n".join(lines) or "No change waits for approval.")
