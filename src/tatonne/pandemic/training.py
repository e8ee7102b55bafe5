"""Learning both levels by gradients through the simulator. The planner leads, and the regions answer."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array

from tatonne.core.compiling import call_compiled
from tatonne.core.progress import Tick
from tatonne.pandemic.policies import SIGNALS, Policy, Stringency, Subsidy, govern
from tatonne.pandemic.rollouts import single
from tatonne.pandemic.world import Pandemic

LEAST_GAIN = 1e-3
"""A subsidy must add this much federal welfare. Two trainings differ by about as much by chance."""
_NEVER = -5.0
_ADAM = optax.chain(optax.zero_nans(), optax.clip_by_global_norm(0.05), optax.scale_by_adam(b2=0.99, eps=1e-10))


def flat_subsidy(level: float) -> Subsidy:
    return Subsidy(weights=np.zeros(len(SIGNALS)), bias=np.array(level))


def _scaled(tree: Any, factor: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf * factor, tree)


def _update(world: Pandemic, policy: Policy, moments: Any, leads: Any, rate: Any, temperature: Any) -> Any:
    """One step of Adam for the planner if it `leads`, and otherwise for the regions, each on its own welfare.

    It returns the leaves of the policy and the moments, since a trace that returns settings cannot be kept.
    """
    share = world.country.population / world.country.population.sum()
    cares = jnp.append((1 - leads) * share, leads)
    gradient = jax.grad(lambda policy: (cares * govern(world, policy, temperature).welfare).sum())(policy)
    own = Policy(_scaled(gradient.regions, 1 - leads), _scaled(gradient.planner, leads))
    steps, moments = _ADAM.update(own, moments)
    return jax.tree.leaves((optax.apply_updates(policy, _scaled(steps, rate)), moments))


def _welfare(world: Pandemic, policy: Policy) -> Array:
    return govern(world, policy).welfare


def _mean_welfare(worlds: Sequence[Pandemic], policy: Policy) -> np.ndarray:
    return np.mean([call_compiled(_welfare, world, policy) for world in worlds], axis=0)


def _ascend(
    worlds: Sequence[Pandemic],
    after_update: Tick,
    policy: Policy,
    updates: int,
    rate: float,
    leads: bool = False,
    explore: Any = None,
) -> Policy:
    """Take the fits in turn, while the rate falls and the policy sharpens."""
    moments = _ADAM.init(policy)
    structure = jax.tree.structure((policy, moments))
    for update, done in enumerate(np.linspace(0, 1, updates, endpoint=False)):
        if explore is not None:
            policy = policy._replace(planner=flat_subsidy(explore.choice([_NEVER, explore.uniform(0, 10)])))
        temperature = (1.5 if leads else 0.8) - 0.35 * done
        settings = single([leads, rate * (1.02 - done), temperature])
        leaves = call_compiled(_update, worlds[update % len(worlds)], single(policy), moments, *settings)
        policy, moments = jax.tree.unflatten(structure, leaves)
        after_update()
    return policy


def _settle(worlds: Sequence[Pandemic], policy: Policy) -> Policy:
    """Gradients do not see rounding to whole levels, so each region tries nearby biases on the real thing."""

    def moved(shift: np.ndarray) -> Policy:
        return single(policy._replace(regions=policy.regions.replace(bias=policy.regions.bias + shift)))

    shifts = np.array(sorted(np.linspace(-1, 1, 21), key=abs))
    best = np.argmax([_mean_welfare(worlds, moved(shift))[:-1] for shift in shifts], axis=0)
    return moved(shifts[best])


def updates_in_all(updates: int) -> int:
    """Over the four stages of `train`."""
    return 3 * updates + updates // 3


def train(worlds: Sequence[Pandemic], updates: int = 300, seed: int = 0, after_update: Tick = lambda: None) -> Policy:
    """Policies for the mean welfare over `worlds`, which are fits of one country.

    The regions learn how to act under any subsidy, and the planner learns against that response. The regions
    then adapt both to its rule and to no subsidy, and it keeps whichever outcome it prefers.
    """
    with jax.enable_x64(False):
        worlds = jax.device_put(single(list(worlds)))
        ascend = partial(_ascend, worlds, after_update)
        regions = Stringency(weights=np.zeros(len(SIGNALS)), bias=np.full(len(worlds[0].country.names), 6.0))
        policy = single(Policy(regions, flat_subsidy(0.0)))
        regions = ascend(policy, updates, 0.2, explore=np.random.default_rng(seed)).regions
        planner = ascend(Policy(regions, flat_subsidy(2.0)), updates // 3, 0.2, leads=True).planner
        paying, saving = (
            _settle(worlds, ascend(Policy(regions, rule), updates, 0.1)) for rule in (planner, flat_subsidy(_NEVER))
        )
        gain = _mean_welfare(worlds, paying)[-1] - _mean_welfare(worlds, saving)[-1]
    return jax.tree.map(lambda leaf: np.asarray(leaf, float), paying if gain > LEAST_GAIN else saving)
