"""A policy for a white paper: a formula, a table of what it does, and JSON that loads again."""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import polars as pl
from jaxtyping import Array, ArrayLike

from tatonne.core import folders
from tatonne.core.compiling import compiled_once
from tatonne.core.contracts import Key
from tatonne.core.errors import InputError, suggest
from tatonne.core.files import draft_of
from tatonne.core.result import Result
from tatonne.core.spec import DataPath
from tatonne.treasury import stored
from tatonne.treasury.controllers import Controller
from tatonne.treasury.world import Treasury, View

_GAPS = np.array([-0.2, -0.1, -0.05, -0.02, -0.01, 0, 0.01, 0.02, 0.05, 0.1, 0.2])
"""How far the price is from its target, in each row of a policy's table."""
RESPONSE_NOTE = "What it does at the first step, when a surprise in demand has moved the price off its target."


def load_policy(path: str | Path) -> Controller:
    """Load a published policy. Nothing that the file names is imported.

    Args:
        path: A `policy.json` that `publish` wrote.

    Returns:
        The controller, ready to act.
    """
    return stored.load(Path(path), Controller)


class Published(Controller):
    """A policy that `tatonne publish` wrote."""

    file: DataPath
    """Its `policy.json`."""

    @property
    def is_fitted(self) -> bool:
        return False

    def _fit(self, world: Treasury, steps: int, seed: int) -> Controller:
        return load_policy(self.file).fitted(world, steps, seed)

    def act(self, key: Key, state: object, observation: View) -> tuple[ArrayLike, object]:
        return load_policy(self.file).act(key, state, observation)

    def formula(self) -> str:
        return load_policy(self.file).formula()


def rules(world: Treasury, controller: Controller) -> str:
    """The formula, with the limits that it works under."""
    limits, wording = world.bounds, world.report_wording
    counting = "" if wording.scale == "ones" else f"\nTokens and sums of money, but not prices, are in {wording.scale}."
    return (
        f"{controller.formula()}\n\nIn each {wording.step} the buy-back stays between 0 and {limits.buy_back:g} "
        f"{wording.dollars}, the payout between 0 and {limits.payout:g} {wording.tokens},\n"
        f"and the premium between 0 and {limits.premium:g} dollars a token. No reserve goes below 0.{counting}"
    )


def _first_action(world: Treasury, controller: Controller, gap: Array) -> Array:
    key = jax.random.PRNGKey(0)
    state, memory = world.init(key), controller.init(key, world.roles()[0])
    price = world.target.at(0) * (1 + gap)
    state = state._replace(books=state.books._replace(price=price), surprise=price / state.books.price)
    action, _ = controller.act(key, memory, world.view(state))
    return jnp.stack([price, *world.affordable(state.books, jnp.asarray(action), world.terms(0, state.surprise))])


def response(world: Treasury, controller: Controller) -> pl.DataFrame:
    """The first action, at several distances of the price from its target."""

    with jax.enable_x64(True):
        parts = jax.device_put((world, controller))
        program = compiled_once(_first_action, *parts, _GAPS[0])
        rows = np.array([program(*parts, gap) for gap in _GAPS])
    # Rounding in the treasury's own units clears a solver's dust, however small the price.
    units = np.array([world.units.price, *world.units.of_controls])
    rows = (rows / units).round(6) * units + 0.0  # no -0
    headers = [
        "price",
        f"buy-back ({world.report_wording.dollars})",
        f"payout ({world.report_wording.tokens})",
        "premium",
    ]
    table = pl.DataFrame(rows, headers, orient="row")
    return table.insert_column(0, pl.Series("against target", [f"{gap:+.0%}" for gap in _GAPS]))


def publish(
    run: Result | str | Path, folder: str | Path, controller: str | None = None, *, case: str | None = None
) -> Path:
    """Write a study's policy as `policy.md` for readers and `policy.json` for programs.

    Args:
        run: The result of a treasury study, or its run folder.
        folder: Where to write. It must not exist yet.
        controller: Which to publish; by default the one that the study chose.
        case: Which case, if the run compares several.

    Returns:
        The folder.
    """
    result = run if isinstance(run, Result) else folders.load(run)
    folder = Path(folder)
    if not {"policies", "responses"} <= set(result.tables):
        raise InputError('the run holds no treasury policies. Run a scenario whose world has kind = "treasury-study".')
    policies, responses = result.tables["policies"], result.tables["responses"]
    if result.cases != [""]:
        if case not in result.cases:
            raise InputError(f"the run compares cases: name one with --case. {suggest(case, result.cases)}")
        policies, responses = (table.filter(case=case).drop("case") for table in (policies, responses))
    if not (controller or policies["chosen"].any()):
        raise InputError(
            "the study chose an agent of your own, which has no formula to publish. "
            f"Name another with --controller: {', '.join(policies['controller'])}."
        )
    name = controller or policies.filter("chosen")["controller"][0]
    if name not in policies["controller"]:
        raise InputError(f"the run has no controller {name!r}. {suggest(name, policies['controller'])}")
    if folder.exists():
        raise InputError(f"{folder} exists already. Choose another folder.")
    policy = policies.filter(controller=name).row(0, named=True)
    table = responses.filter(controller=name).drop("controller")
    table = table.select(column.name for column in table if column.count())  # other cases may have other units
    cells = [[f"{cell:.6g}" if isinstance(cell, float) else cell for cell in row] for row in table.rows()]
    lines = "\n".join(f"| {' | '.join(row)} |" for row in (table.columns, ["---:"] * table.width, *cells))
    page = f"# Treasury policy\n\n```text\n{policy['formula']}\n```\n\n{RESPONSE_NOTE}\n\n{lines}\n"
    with draft_of(folder) as draft:
        draft.mkdir()
        (draft / "policy.md").write_text(page, "utf-8")
        (draft / "policy.json").write_text(policy["json"], "utf-8")
    return folder
