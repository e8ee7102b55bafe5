"""Running plans from end to end: train their learners, freeze them, simulate, and look for best responses."""

from collections.abc import Sequence
from dataclasses import replace
from time import perf_counter
from typing import NamedTuple

import polars as pl

from tatonne.core.compiling import use_disk_cache
from tatonne.core.cores import on_threads
from tatonne.core.errors import located
from tatonne.core.plan import Group, Plan, named
from tatonne.core.progress import progress
from tatonne.core.result import Result
from tatonne.engine import simulate
from tatonne.engine.baselines import RandomAgent
from tatonne.engine.seating import seat
from tatonne.learners.contract import Learner
from tatonne.training import panels
from tatonne.training.stages import PlanTrainer, Policies, leaders_in, with_agents

EXPLOITABILITY = ("exploitability", "exploitability_absolute")


class _Trained(NamedTuple):
    plan: Plan
    """With a frozen policy in the place of each learner."""
    policies: Policies
    trainer: PlanTrainer | None
    seconds: float


def _is_unfitted(group: Group) -> bool:
    """Whether it is a domain's own agent that must first be fitted to the world, as a treasury's controllers are."""
    return not getattr(group.agent, "is_fitted", True)


def _has_learners(plan: Plan) -> bool:
    return any(isinstance(group.agent, Learner) for group in plan.agents)


def _measures_exploitability(plan: Plan) -> bool:
    if plan.training.exploitability is not None:
        return plan.training.exploitability
    return _has_learners(plan) and bool(leaders_in(seat(untrained(plan))))


def untrained(plan: Plan) -> Plan:
    """The plan as it can be tried before any training: agents that are yet to be fitted play at random."""
    return replace(
        plan, agents=tuple(replace(g, agent=RandomAgent()) if _is_unfitted(g) else g for g in named(plan.agents))
    )


def metric_names(plan: Plan) -> list[str] | None:
    """Validate a plan and name its metrics, where that is known without running it."""
    names = simulate.metric_names(untrained(plan))
    return list(dict.fromkeys([*names, *EXPLOITABILITY])) if names and _measures_exploitability(plan) else names


def fitted(plans: Sequence[Plan], workers: int | None = None, seed: int = 0) -> list[Plan]:
    """The plans with their groups named, and each agent that has a `fitted` method fitted to its world."""
    plans = [replace(plan, agents=named(plan.agents)) for plan in plans]
    jobs = [(index, group) for index, plan in enumerate(plans) for group in plan.agents if _is_unfitted(group)]
    if not jobs:
        return plans
    use_disk_cache()
    with progress("fitting", len(jobs)) as advance:

        def fit(job: tuple[int, Group], stop: object) -> object:
            plan, group = plans[job[0]], job[1]
            with located(group.name):
                agent = group.agent.fitted(plan.world, plan.steps, seed)
            advance(1)
            return agent

        for (index, group), agent in zip(jobs, on_threads(fit, jobs, workers), strict=True):
            plans[index] = with_agents(plans[index], {group.name: agent})
    return plans


def _train(plan: Plan, workers: int | None) -> _Trained:
    if not _has_learners(plan):
        return _Trained(plan, {}, None, 0.0)
    began = perf_counter()
    use_disk_cache()
    simulate.vet(plan)
    trainer = PlanTrainer(plan, workers)
    policies = trainer.policies()
    return _Trained(with_agents(plan, policies), policies, trainer, perf_counter() - began)


def trained(plan: Plan, workers: int | None = None) -> Plan:
    """Train a plan's learners, without running it. Each seed trains on draws of its own.

    Args:
        plan: A world and its agents.
        workers: How many cores to use. By default, all.

    Returns:
        The plan, with a frozen `Policy` in the place of each learner.
    """
    return _train(fitted([plan], workers)[0], workers).plan


def run_all(plans: Sequence[Plan], workers: int | None = None) -> list[Result]:
    """A result for each plan. Those of one shape are simulated together."""
    found = [_train(plan, workers) for plan in fitted(plans, workers)]
    results = simulate.simulate_all([each.plan for each in found], workers)
    for index, (plan, each) in enumerate(zip(plans, found, strict=True)):
        result, began = results[index], perf_counter()
        if each.trainer is not None:
            result = panels.with_training(result, each.policies, each.trainer.curves, each.trainer.surveys)
        if _measures_exploitability(plan) and EXPLOITABILITY[0] not in result.metric_names:
            result = _with_exploitability(result, each.plan, workers)
        if result is not results[index]:
            seconds = {**result.seconds, "train": each.seconds + perf_counter() - began}
            results[index] = replace(result, seconds=seconds)
    return results


def _with_exploitability(result: Result, plan: Plan, workers: int | None) -> Result:
    # Imported here, since its learners take a noticeable time to load.
    from tatonne.training.exploitability import MEANINGS, exploitability

    metrics, seats = exploitability(plan, workers)
    tables = {**result.tables, "metrics": result.tables["metrics"].with_columns(pl.DataFrame(metrics))}
    return panels.with_deviations(replace(result, tables=tables, meanings={**result.meanings, **MEANINGS}), seats)
