"""What training leaves: a frozen policy for each seed, which can be asked, saved and seated again."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import jax
import jax.numpy as jnp
import numpy as np
import polars as pl
from jaxtyping import Array
from pydantic import Field, model_validator

from tatonne.core import folders, kinds
from tatonne.core.compiling import call_compiled
from tatonne.core.contracts import Agent, Continuous, Discrete, Key, Role, World
from tatonne.core.errors import InputError, located, suggest
from tatonne.core.params import LEAF
from tatonne.core.spec import DataPath, internal
from tatonne.core.stored import if_damaged, require_format
from tatonne.core.types import IntLike, Tree
from tatonne.learners import checkpoints
from tatonne.learners.actions import action_at, action_of
from tatonne.learners.features import seen_in

FORMAT = 1
TABLE = "weights"
"""The table of a Result that holds its policies."""
Weights = Mapping[str, Any]
"""Arrays by name."""
Kind = Literal["bandit", "q-learning", "dqn", "ppo", "evolution"]


class Policy(Agent):
    """A group's trained policy, frozen. It holds one for each seed and, unless they shared it, each member.

    A run with learners gives them in `result.policies`. Call one with observations to see its actions, `save` it, or
    seat it in another run as `Policy(file=...)`.
    """

    joint: ClassVar[bool] = True

    file: DataPath | None = None
    """A run folder, or a file that `Policy.save` wrote."""
    group: str | None = None
    """Whose policy to take from a run folder that has several."""
    case: str | None = None
    """Which case's, in a run that compares several."""
    seed: Annotated[int | None, LEAF] = None
    """The training seed whose policy plays in every seed. By default, each seed takes the next one."""
    member: Annotated[int, Field(ge=0)] = 0
    """Whose policy the first seat takes, where members learnt alone. The other seats take the next ones."""

    weights: dict[str, np.ndarray] = internal({})
    """Each has the leading axes (seeds, members)."""
    learner: Kind = internal("ppo")
    actions: Continuous | Discrete = internal(Continuous())
    inputs: int = internal(0)
    """The numbers in an observation."""
    first_seed: Annotated[int, LEAF] = internal(0)

    @model_validator(mode="after")
    def _has_weights(self) -> Self:
        if not self.weights:
            if self.file is None:
                raise InputError('give the run folder or the saved policy to load, as file = "runs/NAME"')
            vars(self).update(_read(self.file, self.group, self.case))
        if self.seed is not None and self.seed not in self.seeds:
            raise InputError(f"seed = {self.seed}: it was trained on seeds {self.seeds[0]} to {self.seeds[-1]}")
        if self.member >= self.members:
            raise InputError(f"member = {self.member}: it has {self.members}, counted from 0")
        return self

    def __eq__(self, other: object) -> bool:
        return self is other

    def __hash__(self) -> int:
        return id(self)

    @property
    def seeds(self) -> range:
        """Those that it was trained on."""
        return range(self.first_seed, self.first_seed + len(self.weights["low"]))

    @property
    def members(self) -> int:
        """1 if the group shared its policy."""
        return self.weights["low"].shape[1]

    def __call__(self, observations: Tree, seed: int | None = None, member: int | None = None) -> np.ndarray:
        """The action for each of some observations; the likeliest, where the policy mixes.

        Args:
            observations: As the world gives them to the role, with any number of rows.
            seed: The training seed to ask; by default the first.
            member: Which member of the group to ask, counted from 0.

        Returns:
            A row for each observation.
        """
        return self._one(seed, member).all_actions(observations)[0, 0]

    def all_actions(self, observations: Tree) -> np.ndarray:
        """The actions of every seed and member at once.

        Args:
            observations: As the world gives them to the role, with any number of rows.

        Returns:
            An array with the leading axes (seeds, members, observations).
        """
        with jax.enable_x64(True):
            return np.asarray(
                call_compiled(_all_actions, self.model_copy(update={"file": None}), _as_rows(observations))
            )

    def probabilities(self, observations: Tree, seed: int | None = None, member: int | None = None) -> np.ndarray:
        """The probability of each discrete action.

        Args:
            observations: As the world gives them to the role, with any number of rows.
            seed: The training seed to ask; by default the first.
            member: Which member of the group to ask, counted from 0.

        Returns:
            A row for each observation, with the choices along the last axis.
        """
        if not isinstance(self.actions, Discrete):
            raise InputError("its actions are continuous, and it plays one for certain. Call the policy itself.")
        weights = {name: array[0, 0] for name, array in self._one(seed, member).weights.items()}
        with jax.enable_x64(True):
            chances = np.asarray(jax.nn.softmax(self._decided(weights, _as_rows(observations), leading=1)))
        return chances.reshape(len(chances), *self.actions.shape, self.actions.choices)

    def _one(self, seed: int | None, member: int | None) -> "Policy":
        """The policy of one seed and one member."""
        given = {name: value for name, value in {"seed": seed, "member": member}.items() if value is not None}
        chosen = self.replace(**given | {"file": None}).of_seed(self.first_seed)
        weights = {name: array[:, [chosen.member]] for name, array in chosen.weights.items()}
        return chosen.model_copy(update={"weights": weights, "member": 0})

    def _action(self, weights: Weights, decided: Array, key: Key | None = None) -> Array:
        """A discrete action is drawn, or without a key is the likeliest."""
        if not isinstance(self.actions, Discrete):
            return action_at(decided, self.actions, weights["low"], weights["high"])
        return action_of(decided.argmax(axis=-1) if key is None else jax.random.categorical(key, decided), self.actions)

    def _decided(self, weights: Weights, observations: Tree, leading: int = 0) -> Array:
        rows = jax.tree.leaves(observations)[0].shape[:leading] if leading else ()
        seen = seen_in(observations, self.actions, rows)
        if (count := seen.features.shape[-1]) != self.inputs and self.learner != "bandit":
            raise InputError(f"the policy was trained on observations of {self.inputs} numbers, and here are {count}.")
        learner: Any = kinds.find("agent", self.learner)
        return learner.decide(weights, self.actions, seen)

    def of_seed(self, seed: IntLike) -> "Policy":
        count = len(self.weights["low"])
        wanted = seed if self.seed is None else self.seed
        # Seeds are unsigned, so each is reduced before they are subtracted.
        index = (wanted % count + count - self.first_seed % count) % count
        as_array = np.asarray if isinstance(index, int | np.integer) else jnp.asarray
        weights = {name: as_array(array)[index][None] for name, array in self.weights.items()}
        return self.model_copy(update={"weights": weights, "seed": None, "first_seed": 0})

    def of_seats(self, count: int) -> Weights:
        """The first seed's weights, for a group of seats.

        Args:
            count: How many seats there are.

        Returns:
            Arrays with a row for each seat; or with one row, if they all share the policy.
        """
        members = (self.member + np.arange(count if self.members > 1 else 1)) % self.members
        return {name: jnp.asarray(array)[0, members] for name, array in self.weights.items()}

    def require_fit(self, role: Role, learner: str | None = None) -> None:
        """Refuse a role whose actions are not those that it was trained on, or a learner of another kind.

        Args:
            role: The role that it is to play.
            learner: The kind of learner that is to go on from it, if any.
        """
        if learner not in (None, self.learner):
            raise InputError(f"start is a policy of {self.learner}, which {learner} cannot go on from.")
        # Other bounds will do: its actions are clipped to them.
        both_continuous = isinstance(role.actions, Continuous) and isinstance(self.actions, Continuous)
        if role.actions != self.actions and not (both_continuous and role.actions.shape == self.actions.shape):
            raise InputError(f"the policy was trained on {self.actions}, and {role.name!r} takes {role.actions}.")

    def seated(self, world: World, role: Role) -> "Policy":
        self.require_fit(role)
        # Where it came from decides nothing more, and a path would keep its trace out of the cache.
        return self.model_copy(update={"actions": role.actions, "file": None, "group": None, "case": None})

    def init(self, key: Key, role: Role) -> tuple[Weights, Array]:
        return self.of_seats(role.count), jnp.arange(role.count)

    def act(self, key: Key, state: tuple[Weights, Array], observation: Tree) -> tuple[Array, Tree]:
        def of_seat(key: Key, weights: Weights, observation: Tree) -> Array:
            return self._action(weights, self._decided(weights, observation), key)

        rows, seats = state
        keys = jax.vmap(jax.random.fold_in, (None, 0))(key, seats)
        weights = rows if self.members > 1 else {name: array[0] for name, array in rows.items()}
        return jax.vmap(of_seat, (0, 0 if self.members > 1 else None, 0))(keys, weights, observation), ()

    def _notes(self) -> dict[str, object]:
        space = {"discrete" if isinstance(self.actions, Discrete) else "continuous": asdict(self.actions)}
        return {
            "format": FORMAT,
            "learner": self.learner,
            "inputs": self.inputs,
            "first_seed": self.first_seed,
            **space,
        }

    def save(self, path: str | Path) -> Path:
        """Write every seed's policy to one file, in place of any earlier one.

        Args:
            path: The `.npz` file.

        Returns:
            Its path.
        """
        checkpoints.save(Path(path), self.weights, self._notes())
        return Path(path)

    def as_table(self, group: str) -> pl.DataFrame:
        """The policy as rows of a result's table `weights`.

        Args:
            group: The name of the group that learnt it.

        Returns:
            A row for each array.
        """
        arrays = {name: np.asarray(array, float) for name, array in self.weights.items()}
        columns = {
            "name": list(arrays),
            "shape": [list(array.shape) for array in arrays.values()],
            "values": [pl.Series(array.ravel()) for array in arrays.values()],
        }
        return pl.DataFrame(columns).select(
            pl.lit(group).alias("group"), pl.all(), notes=pl.lit(json.dumps(self._notes()))
        )

    @classmethod
    def all_in(cls, tables: Mapping[str, pl.DataFrame], case: str | None = None) -> dict[str, "Policy"]:
        """Read the policies back from a result's tables.

        Args:
            tables: The result's.
            case: In a run that compares cases, which one. By default, the first.

        Returns:
            The policies, by group.
        """
        rows = tables.get(TABLE, pl.DataFrame())
        if "case" in rows.columns:
            cases = rows["case"].unique(maintain_order=True).to_list()
            if case not in (None, *cases):
                raise InputError(f"no case {case!r} has a trained policy. {suggest(case, cases)}")
            rows = rows.filter(case=case or cases[0])
        groups = rows.partition_by("group", as_dict=True) if len(rows) else {}
        return {str(group): cls(**_from_rows(own)) for (group,), own in groups.items()}


def _as_rows(observations: Tree) -> Tree:
    arrays = jax.tree.map(np.asarray, observations, is_leaf=lambda node: isinstance(node, list))
    if not all(leaf.ndim for leaf in jax.tree.leaves(arrays)):
        raise InputError("give observations with a leading axis of rows, such as [0.5] for a single one.")
    return arrays


def _all_actions(policy: Policy, observations: Tree) -> Array:
    def of_member(weights: Weights) -> Array:
        return policy._action(weights, policy._decided(weights, observations, leading=1))

    return jax.vmap(jax.vmap(of_member))(policy.weights)


def _from_rows(rows: pl.DataFrame) -> dict[str, Any]:
    columns = zip(rows["name"], rows["shape"], rows["values"], strict=True)
    with if_damaged("the table of weights is damaged"):
        weights = {name: values.to_numpy().reshape(shape.to_list()) for name, shape, values in columns}
        return _fields(weights, json.loads(rows["notes"][0]))


def _fields(weights: dict[str, np.ndarray], notes: Mapping[str, Any]) -> dict[str, Any]:
    require_format(notes["format"], FORMAT)
    kind, space = (Discrete, notes["discrete"]) if "discrete" in notes else (Continuous, notes["continuous"])
    actions = kind(**space | {"shape": tuple(space["shape"])})
    if len({array.shape[:2] for array in weights.values()}) != 1 or not weights["low"].size:
        raise ValueError("its arrays differ in their seeds or members")
    facts = {name: notes[name] for name in ("learner", "inputs", "first_seed")}
    return {"weights": weights, "actions": actions, **facts}


def _read(file: Path, group: str | None, case: str | None) -> dict[str, Any]:
    """The trained part of a policy's fields."""
    if not file.is_dir():
        weights, notes = checkpoints.load_named(file)
        with located(file), if_damaged("this is not a saved policy"):
            found = Policy(**_fields(weights, notes))
    else:
        tables = folders.load(file).tables
        with located(file):
            found = _one_of(tables, group, case)
    return {name: getattr(found, name) for name, field in Policy.model_fields.items() if field.exclude}


def _one_of(tables: Mapping[str, pl.DataFrame], group: str | None, case: str | None) -> Policy:
    if not (policies := Policy.all_in(tables, case)):
        raise InputError("this run trained no learner, so it holds no policy")
    cases = tables[TABLE]["case"].unique().to_list() if "case" in tables[TABLE].columns else []
    if case is None and len(cases) > 1:
        raise InputError(f"this run compares cases. Name one with case. {suggest('', cases)}")
    if group is None and len(policies) > 1:
        raise InputError(f"this run trained several groups. Name one with group. {suggest('', policies)}")
    if group not in (None, *policies):
        raise InputError(f"this run trained no group {group!r}. {suggest(group, policies)}")
    return policies[group or next(iter(policies))]
