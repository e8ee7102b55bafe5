from typer import Context

from tatonne.cli import live_options as shared


def main(
    context: Context, names: shared.Products = None, config: shared.Config = None, state: shared.State = None
) -> None:
    """End a pause, a pin, or a stay at the old price after a proved loss."""
    from tatonne.live.ordering import resume

    resumed = resume(*names or (), state=shared.state_from(context))
    print(f"The daemon will resume {', '.join(resumed) or 'everything'} at its next cycle.")
