"""`costs.json`: what `agora build` measured, for the daemon to read."""

from collections.abc import Mapping
from pathlib import Path

from tatonne.core.errors import located
from tatonne.core.files import read_text
from tatonne.core.spec import Fraction, NonNegative, Spec, explained
from tatonne.core.stored import if_damaged, versioned

FORMAT = 1
FILE = "costs.json"
_MOST_BYTES = 20_000_000


class ServingCost(Spec):
    """What it costs to serve one deployment, as `build` measured it."""

    cost_per_query: NonNegative
    """The machine's cost for one query, in GRT."""
    several_roots: Fraction
    """The share of queries with two or more root fields."""


class _Costs(Spec):
    format: int
    deployments: dict[str, ServingCost]


def dump_costs(deployments: Mapping[str, ServingCost]) -> str:
    """The text of `costs.json` for these deployments."""
    return _Costs(format=FORMAT, deployments=dict(deployments)).model_dump_json(indent=1) + "\n"


def load_costs(path: str | Path) -> dict[str, ServingCost]:
    """Read the serving costs that `tatonne agora build` wrote.

    Args:
        path: The file `costs.json`, or the folder that holds it.

    Returns:
        Each deployment's costs, by its id as the logs spell it.
    """
    path = Path(path, FILE) if Path(path).is_dir() else Path(path)
    text = read_text(path, _MOST_BYTES)
    with located(path), explained(), if_damaged(f"it is not a {FILE} from `tatonne agora build`"):
        return _Costs.model_validate(versioned(text, FORMAT)).deployments
