"""The pandemic's two levels, which learn by gradients through the simulator."""

from collections.abc import Sequence
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from tatonne.core.compiling import call_compiled, compiled_once
from tatonne.core.progress import Tick
from tatonne.core.types import Tensor, Tree
from tatonne.pandemic.policies import SIGNALS, Policy, Stringency, Subsidy, govern
from tatonne.pandemic.rollouts import call_in_float64, in_float32
from tatonne.pandemic.world import Pandemic
from tatonne.training.gradients import ascend, held_unless
from tatonne.training.levels import Levels, Stage, designed

LEAST_GAIN = 1e-3
"""A subsidy must add this much federal welfare. Two trainings differ by about as much by chance."""
_NEVER = -5.0  # a bias at which the planner pays nothing
_RATES = {"pretraining": 0.2, "design": 0.2, "retraining": 0.1}
_DESIGN_SHARE = 3  # the planner has few weights, and needs a third of the updates
_FIRST_TEMPERATURE, _PLANNERS_TEMPERATURE = 0.8, 1.5
_COOLING = 0.35  # how far the temperature falls over a stage
_FIRST_LEVEL, _FIRST_SUBSIDY = 6.0, 2.0  # inside their ranges, where the gradients do not vanish
_MOST_RANDOM_SUBSIDY = 10
_BIAS_SHIFTS = np.array(sorted(np.linspace(-1, 1, 21), key=abs))  # the smallest first, so that it wins a tie


def flat_subsidy(level: float) -> Subsidy:
    """A planner who ignores the epidemic, and pays the level nearest to this."""
    return Subsidy(weights=np.zeros(len(SIGNALS)), bias=np.array(level))


def _untrained(world: Pandemic) -> Policy:
    regions = Stringency(weights=np.zeros(len(SIGNALS)), bias=np.full(len(world.country.names), _FIRST_LEVEL))
    return Policy(regions, flat_subsidy(0.0))


def compile_scoring(world: Pandemic) -> None:
    """Compile the programs that score a trained policy. They are needed last, so can compile while it trains."""
    with jax.enable_x64(False):
        compiled_once(_welfare, *in_float32((world, _untrained(world))))
    call_in_float64(govern, world, _untrained(world))


def _own_welfare(policy: Policy, world: Pandemic, leads: Array, temperature: Array, extra_subsidy: Array) -> Array:
    """The planner's if it `leads`, and otherwise the regions', as a function of that level's policy alone."""
    planner = policy.planner.model_copy(update={"bias": policy.planner.bias + extra_subsidy})
    policy = Policy(held_unless(1 - leads, policy.regions), held_unless(leads, planner))
    share = world.country.population / world.country.population.sum()
    return (jnp.append((1 - leads) * share, leads) * govern(world, policy, temperature).welfare).sum()


def _welfare(world: Pandemic, policy: Policy) -> Tensor:
    return govern(world, policy).welfare


@dataclass(frozen=True)
class _Course:
    worlds: Sequence[Pandemic]
    updates: int
    random: np.random.Generator
    after_update: Tick

    def train(self, stage: Stage, levels: Levels[Stringency, Subsidy]) -> Levels[Stringency, Subsidy]:
        leads = stage == "design"

        def inputs(number: int, done: float) -> list[Tree]:
            """The fits take turns, while the policy sharpens."""
            extra = (
                self.random.choice([_NEVER, self.random.uniform(0, _MOST_RANDOM_SUBSIDY)])
                if stage == "pretraining"
                else 0
            )
            temperature = (_PLANNERS_TEMPERATURE if leads else _FIRST_TEMPERATURE) - _COOLING * done
            return [self.worlds[number % len(self.worlds)], *in_float32([leads, temperature, extra])]

        first = in_float32(Policy(levels.followers, flat_subsidy(_FIRST_SUBSIDY) if leads else levels.leader))
        updates = self.updates // _DESIGN_SHARE if leads else self.updates
        policy = ascend(_own_welfare, first, inputs, updates, _RATES[stage], self.after_update)
        return Levels(*(self._settled(policy) if stage == "retraining" else policy))

    def welfare(self, policy: Policy) -> np.ndarray:
        return np.mean([call_compiled(_welfare, world, policy) for world in self.worlds], axis=0)

    def _settled(self, policy: Policy) -> Policy:
        """Gradients do not see rounding to whole levels, so each region tries nearby biases on the real thing."""

        def moved(shift: np.ndarray) -> Policy:
            return in_float32(policy._replace(regions=policy.regions.replace(bias=policy.regions.bias + shift)))

        own_welfare = [self.welfare(moved(shift))[:-1] for shift in _BIAS_SHIFTS]
        return moved(_BIAS_SHIFTS[np.argmax(own_welfare, axis=0)])


def updates_in_all(updates: int) -> int:
    """The gradient steps that `train` takes over its four stages."""
    return 3 * updates + updates // _DESIGN_SHARE


def train(worlds: Sequence[Pandemic], updates: int = 300, seed: int = 0, after_update: Tick = lambda: None) -> Policy:
    """Train the regions' and the planner's policies, by gradients through the simulator.

    The regions are retrained both under the planner's rule and under no subsidy. The planner keeps the outcome
    that it prefers.

    Args:
        worlds: Fits of one country. The policies aim at the mean welfare over them.
        updates: Gradient steps in each stage.
        seed: For the random subsidies of pre-training.
        after_update: Called after each step, to show progress.

    Returns:
        Both policies.
    """
    with jax.enable_x64(False):
        course = _Course(jax.device_put(in_float32(list(worlds))), updates, np.random.default_rng(seed), after_update)
        pretrained = course.train("pretraining", Levels(*_untrained(worlds[0])))
        paying = Policy(*designed(course, pretrained))
        saving = Policy(*course.train("retraining", Levels(pretrained.followers, flat_subsidy(_NEVER))))
        gain = course.welfare(paying)[-1] - course.welfare(saving)[-1]
    return jax.tree.map(lambda leaf: np.asarray(leaf, float), paying if gain > LEAST_GAIN else saving)
