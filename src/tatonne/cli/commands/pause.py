from typer import Context

from tatonne.cli import live_options as shared


def main(
    context: Context, names: shared.Products = None, config: shared.Config = None, state: shared.State = None
) -> None:
    """Make the daemon go back to a price that has sold, and then leave it alone."""
    from tatonne.live.ordering import pause

    paused = pause(*names or (), state=shared.state_from(context))
    print(f"The daemon will pause {', '.join(paused) or 'all that is not pinned'} at its next cycle.")
