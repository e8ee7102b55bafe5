"""Holding a world and its agents to their contracts during a run, with one message that names the line at fault."""

import random
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike

from tatonne.core.contracts import Discrete, Outcome, Role, field_of
from tatonne.core.errors import InputError, brief
from tatonne.core.freshness import CodeScan
from tatonne.core.types import BoolLike, IntLike, RealLike, Tensor, Tree
from tatonne.core.users_code import place_of_error, place_of_match, place_of_result

Value = TypeVar("Value")

_RESERVED = ("case", "seed", "step", "agent", "reward")
"""The engine's own columns."""
_ON_TRACERS = (
    jax.errors.ConcretizationTypeError,
    jax.errors.TracerArrayConversionError,
    jax.errors.TracerIntegerConversionError,
)
_HOST_DRAW = r"(?i)^(?!.*\bkey)(?=.*(\brandom\.\w|(rng|generator|secrets|\btime)\.|\.(rvs|uuid\d|normal|uniform)\())"
"""A line that looks like a draw, and has no key in it."""


class ContractError(InputError, AssertionError):
    """A world or agent breaks its contract."""


def is_traced(value: object) -> bool:
    """Whether a value stands for numbers that are not known until compiled code runs."""
    return isinstance(value, jax.core.Tracer)


def _broken(part: object, method: str, fault: str) -> ContractError:
    return ContractError(f"{place_of_result(getattr(part, 'original', part), method)}: {fault}")


def _of(role: Role, by_role: object, what: str, world: object, method: str) -> Any:
    if not isinstance(by_role, Mapping) or role.name not in by_role:
        raise _broken(world, method, f"{what} have no entry for the role {role.name!r}. Give a dict by role.")
    return by_role[role.name]


def _shape(value: ArrayLike) -> tuple[int, ...]:
    return value.shape if hasattr(value, "shape") else jax.eval_shape(jnp.asarray, value).shape


def require_observations(world: object, roles: Sequence[Role], observations: Tree) -> None:
    """Each role must have observations, with a row for each of its agents."""
    for role in roles:
        for path, leaf in jax.tree.leaves_with_path(_of(role, observations, "observations", world, "observe")):
            if np.shape(leaf)[:1] != (role.count,):
                name = f"{role.name!r}{jax.tree_util.keystr(path)}"
                wanted = f"a leading axis of {role.count}, one row for each agent"
                raise _broken(
                    world, "observe", f"observations of {name} have shape {np.shape(leaf)}, and need {wanted}."
                )


def copies_of(world: object) -> tuple[int, ...]:
    """The axis that a stand-in for many copies of a world adds to its shapes. A single copy is vetted in its place."""
    return getattr(world, "copies", ()) if hasattr(world, "original") else ()


def require_ended(world: object, ended: BoolLike) -> None:
    """A world's `ended` must give one true or false."""
    if np.shape(ended) != () and not copies_of(world):
        raise _broken(world, "ended", f"it should give one true or false, not an array of shape {np.shape(ended)}.")


def require_outcome(world: object, roles: Sequence[Role], returned: object, has_episodes: bool = False) -> None:
    """What a world's `step` returned must be a state and an `Outcome` of the right shapes."""
    if copies_of(world):
        return
    if not (isinstance(returned, tuple | list) and len(returned) == 2 and isinstance(returned[1], Outcome)):
        raise _broken(world, "step", "it should return the next state and an Outcome(rewards, metrics).")
    rewards, metrics = returned[1]
    for role in roles:
        if (shape := _shape(_of(role, rewards, "rewards", world, "step"))) != (role.count,):
            wanted = f"({role.count},), one number for each agent"
            raise _broken(world, "step", f"rewards[{role.name!r}] has shape {shape}, and should have {wanted}.")
    require_signals(world, "step", roles, metrics, taken=("episodes", "return") if has_episodes else ())


def require_signals(
    part: object, method: str, roles: Sequence[Role], signals: object, taken: Sequence[str] = ()
) -> None:
    """Each must be one number or one for each agent, under a name that would overwrite nothing."""
    if not isinstance(signals, Mapping):
        raise _broken(part, method, f"its signals should be a dict by name, not {brief(signals)}.")
    counts = [role.count for role in roles]
    allowed = {(), tuple(counts[:1]), (sum(counts),)}  # one number, one for each of the first role, or for every agent
    for name, value in signals.items():
        if name in (*_RESERVED, *taken):
            raise _broken(part, method, f"the name {name!r} is taken by another column of the tables. Choose another.")
        if _shape(value) not in allowed:
            wanted = "one number" + (f", or {roles[0].count}: one for each {roles[0].name}" if roles else "")
            raise _broken(part, method, f"{name!r} has shape {_shape(value)}, and should be {wanted}.")


def require_action_shape(agent: object, role: Role, actions: ArrayLike) -> None:
    """Each of a group's actions must have the shape that its role states."""
    if np.shape(actions)[1:] != role.actions.shape:
        fault = f"an action of {role.name!r} must have shape {role.actions.shape}, not {np.shape(actions)[1:]}."
        raise _broken(agent, "act", fault)


class IllegalAction(NamedTuple):
    """The first illegal action of a run. Compiled code cannot raise, so it carries this out."""

    step: IntLike
    """−1 while there is none."""
    group: IntLike
    action: RealLike

    @classmethod
    def none(cls) -> "IllegalAction":
        return cls(np.int32(-1), np.int32(0), np.float32(0))

    def after(self, now: IntLike, group: int, role: Role, actions: Tensor, observation: Tree) -> "IllegalAction":
        """With a group's actions looked over."""
        xp = jnp if is_traced(now) or is_traced(actions) else np
        space, actions = role.actions, xp.asarray(actions)
        if isinstance(space, Discrete):
            is_legal = (actions >= 0) & (actions < space.choices) & (actions % 1 == 0)
            # A slow role's action was chosen under an earlier mask.
            if role.every == 1 and (mask := field_of(observation, "mask")) is not None:
                is_legal &= (xp.asarray(mask, bool) & (actions[..., None] == np.arange(space.choices))).any(axis=-1)
        else:
            is_legal = xp.isfinite(actions) & (space.low <= actions) & (actions <= space.high)
        is_first = (self.step < 0) & ~is_legal.all()
        found = IllegalAction(now, group, actions.ravel()[is_legal.ravel().argmin()])
        return jax.tree.map(lambda new, old: xp.where(is_first, new, old).astype(old.dtype), found, self)

    def refuse(self, groups: Sequence[Any], seeds: Sequence[int] = ()) -> None:
        """Raise if there was one. With `seeds`, each field has a value for each."""
        steps, places, actions = map(np.atleast_1d, self)
        for lane in np.flatnonzero(steps >= 0)[:1]:
            group = groups[places[lane]]
            when = f"at step {steps[lane] + 1}" + (f" of seed {seeds[lane]}" if len(seeds) else "")
            limits = f"{group.role.actions}{' or its mask' if isinstance(group.role.actions, Discrete) else ''}"
            fault = f"{when} it chose {actions[lane]:.7g} for {group.role.name!r}, which is outside {limits}."
            raise _broken(group.agent, "act", fault)


def widened(state: Value) -> Value:
    """A compiled state as arrays of definite types. In a run in float64, no part of it stays in float32."""

    def widen(leaf: Array) -> Array:
        leaf = jnp.asarray(leaf)
        return leaf.astype(jnp.result_type(float) if leaf.dtype == np.float32 else leaf.dtype)

    return jax.tree.map(widen, state)


def kept_like(before: Value, after: Value, part: object, method: str) -> Value:
    """A compiled state after a step, in the types that it started with. It must lose nothing by that."""
    if len({jax.tree.structure(after), jax.tree.structure(before)}) > 1:
        old, new = (brief(jax.tree.map(lambda _: ..., tree)) for tree in (before, after))
        raise _broken(part, method, f"the state changed its structure from {old} to {new}. Return what `init` does.")

    def keep(path: jax.tree_util.KeyPath, old: Array, new: Array) -> Array:
        name, new = f"state{jax.tree_util.keystr(path)}", jnp.asarray(new)
        if new.shape != old.shape:
            raise _broken(
                part, method, f"{name} changed its shape from {old.shape} to {new.shape}. Start it with the latter."
            )
        if new.dtype != old.dtype and not np.can_cast(new.dtype, old.dtype, "same_kind"):
            example = ", as 0.0 and not 0" if jnp.issubdtype(new.dtype, np.floating) else ""
            raise _broken(
                part, method, f"{name} changed from {old.dtype} to {new.dtype}. Start it as the latter{example}."
            )
        return new.astype(old.dtype)

    return jax.tree.map_with_path(keep, before, after)


@contextmanager
def tracing() -> Iterator[None]:
    """Turn a fault in a user's compiled code into one message."""
    try:
        yield
    except InputError:
        raise
    except _ON_TRACERS as error:
        is_branch = isinstance(error, jax.errors.TracerBoolConversionError)
        fault = "Python's `if`, `and`, `min` or the like" if is_branch else "Python or NumPy"
        remedy = "jax.numpy.where" if is_branch else "jax.numpy"
        raise ContractError(
            f"{place_of_error(error) or 'a world or agent'}: it uses {fault} on a traced value, which is not known "
            f"until the run. Use {remedy} there, or set `compiled = False` on the class."
        ) from error
    except Exception as error:
        if not (place := place_of_error(error)):
            raise
        cause = " ".join(str(error).splitlines()[:2])[:400]
        raise ContractError(f"{place}: {type(error).__name__}: {cause}") from error


def require_no_host_draws(parts: Tree, play: Callable[..., Any], *arguments: Tree) -> None:
    """A draw from NumPy or Python is made once, while tracing, and would then stand for every step and seed.

    `play` must use no cache of traces. It is traced twice: a generator that has moved on, or two traces that differ,
    give such a draw away.
    """
    scan = CodeScan(parts)
    if not scan.by_owner:
        return
    suspect = place_of_match(scan.functions, _HOST_DRAW)
    # Other threads, such as a Dask worker's or a web server's, move the global generators at any moment.
    watches_globals = bool(suspect) or threading.active_count() == 1

    def generators() -> str:
        own = (getattr(one, "bit_generator", None) for one in scan.generators)
        states = [bits.state if bits else _state(one) for bits, one in zip(own, scan.generators, strict=True)]
        with np.printoptions(threshold=10_000):
            return repr([states, [random.getstate(), np.random.get_state()] if watches_globals else []])

    def trace() -> tuple[str, list[bytes]]:
        traced = jax.make_jaxpr(lambda *arguments: play(*arguments))(*arguments)
        return str(traced.jaxpr), [np.asarray(constant).tobytes() for constant in traced.consts]

    before = generators()
    if trace() != trace() or generators() != before:
        raise ContractError(
            f"{suspect or 'a world or agent'}: in compiled code, a draw from NumPy or Python is made once and then "
            "stands for every step and seed. Draw from the key, as in jax.random.normal(key), or set "
            "`compiled = False` on the class."
        )


def _state(generator: Any) -> object:
    if isinstance(generator, random.SystemRandom):
        return None
    return generator.getstate() if isinstance(generator, random.Random) else generator.get_state()
