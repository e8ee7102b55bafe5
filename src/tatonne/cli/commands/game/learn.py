from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tatonne.cli import options
from tatonne.cli.commands.game.solve import Game
from tatonne.core.errors import InputError


def main(
    game: Game,
    learners: Annotated[
        list[str] | None,
        Argument(help="A learner for each player, or one for all, such as regret-matching or my_module:MyLearner."),
    ] = None,
    require: Annotated[
        list[str] | None,
        Option(metavar="CRITERION", help="Exit with 1 unless it holds: play, payoffs, opponent, safety, consistency."),
    ] = None,
    steps: options.Steps = None,
    seeds: options.Seeds = None,
    seed: options.Seed = None,
    changes: options.Set = None,
    out: options.Out = None,
    force: options.Force = False,
    workers: options.Workers = None,
    as_json: options.Json = False,
) -> None:
    """Set learners against each other, and report their paths, regret and exploitability."""
    from tatonne import games
    from tatonne.api import run
    from tatonne.cli.output import finish, run_folder
    from tatonne.core.plan import members, named
    from tatonne.scenario.overrides import parse
    from tatonne.scenario.reading import read

    loaded = games.load(game)
    is_repeated = not isinstance(loaded, games.StochasticGame)
    is_large_tree = isinstance(loaded, games.ExtensiveForm) and not loaded.has_normal_form
    players = len(loaded.shape if isinstance(loaded, games.StochasticGame) else loaded.players)
    sampling = "fictitious-play" if is_repeated else "q-learning"
    kinds = learners or ["cfr-plus" if is_large_tree else sampling]
    scenario = {
        "world": {"kind": "game-learning", "game": game},
        "agents": [{"kind": kind} for kind in kinds * (players if len(kinds) == 1 else 1)],
        "steps": 10_000 if is_repeated else 300_000,
        "seeds": 16 if is_repeated else 4,
    }
    settings = dict(map(parse, changes or ()))
    agents = read(scenario, settings).cases[0].plan.agents
    if require and (not is_repeated or any(isinstance(group.agent, games.CFR) for group in agents)):
        raise InputError("--require judges sampled play in repeated games. Here, check exploitability in a scenario.")
    names = members(named(agents))
    checks = [check for criterion in require or () for check in games.criterion_checks(criterion, names)]
    folder = run_folder(out, Path(game).stem, force)
    result = run(scenario, steps=steps, seeds=seeds, seed=seed, checks=checks, set=settings, workers=workers)
    finish(result, folder, force, as_json)
