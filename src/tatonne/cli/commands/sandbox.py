from typing import Annotated

from typer import Option

from tatonne.cli import options


def main(
    deployments: Annotated[int, Option(min=1, max=200, help="How many the indexer serves.")] = 3,
    cycles: Annotated[int, Option(min=2, max=100_000, help="How long the trial lasts.")] = 300,
    speed: Annotated[
        float | None, Option(min=1, help="Times real time. [default: flat out; 120 if --stack-only]")
    ] = None,
    receipts: Annotated[bool, Option(help="Whether the daemon may read receipts.")] = True,
    controls: Annotated[bool, Option(help="Whether it measures its gain, by windows at the old price.")] = True,
    stack_only: Annotated[bool, Option("--stack-only", help="Serve the stack for a daemon that you start.")] = False,
    agent_port: Annotated[int, Option(min=0, max=65535, help="With --stack-only. [default: any free]")] = 0,
    service_port: Annotated[int, Option(min=0, max=65535, help="With --stack-only. [default: any free]")] = 0,
    out: options.Out = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Try the daemon against a simulated indexer stack and gateway, on a fast clock."""
    from tatonne.cli.output import finish, run_folder
    from tatonne.core.loops import until_stopped
    from tatonne.live.sandbox.trial import stand_alone, try_sandbox

    if stack_only:
        until_stopped(stand_alone(deployments, speed or 120, (agent_port, service_port)))
        return
    folder = run_folder(out, "sandbox", force)
    finish(try_sandbox(deployments, cycles, speed or float("inf"), receipts, controls=controls), folder, force, as_json)
