"""A sitting's learners are trained once, before anyone plays, and their policies are kept in its folder."""

from dataclasses import replace
from pathlib import Path

from tatonne.core.plan import Plan, named
from tatonne.learners.contract import Learner
from tatonne.learners.trained import Policy
from tatonne.training import trained
from tatonne.training.stages import with_agents

_FOLDER = "policies"


class Policies:
    """Trains each treatment's learners in turn, or loads what an earlier server trained.

    Args:
        groups: Each meets the policy of its own seed, as far as the scenario has seeds.
        folder: That of the sitting that is being resumed, if any.
    """

    def __init__(self, groups: int, folder: Path | None) -> None:
        self._groups, self._folder = groups, folder
        self._treatments, self._new = 0, dict[str, Policy]()

    def frozen(self, plan: Plan) -> Plan:
        """The next treatment's plan, with a frozen policy in the place of each learner."""
        self._treatments += 1
        plan = replace(plan, agents=named(plan.agents), seeds=min(plan.seeds, self._groups))
        files = {
            group.name: f"treatment-{self._treatments}-agents-{number}.npz"
            for number, group in enumerate(plan.agents, start=1)
            if isinstance(group.agent, Learner)
        }
        if self._folder:
            stored = {name: Policy(file=self._folder / _FOLDER / file) for name, file in files.items()}
            return trained(with_agents(plan, stored))
        plan = trained(plan)
        self._new |= {files[group.name]: group.agent for group in plan.agents if group.name in files}
        return plan

    def save(self, folder: Path) -> None:
        for file, policy in self._new.items():
            policy.save(folder / _FOLDER / file)
