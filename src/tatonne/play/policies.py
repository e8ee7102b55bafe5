"""A sitting's learners are trained once, before anyone plays, and their policies are kept in its folder."""

from dataclasses import replace
from pathlib import Path

from tatonne.core.plan import Plan, named
from tatonne.core.spec import explained
from tatonne.learners.contract import Learner
from tatonne.learners.trained import Policy
from tatonne.training import trained
from tatonne.training.stages import with_agents


class Policies:
    """Trains each treatment's learners in turn, unless an earlier server has done so.

    Args:
        folder: Where they are kept.
        groups: Each meets the policy of its own seed, as far as the scenario has seeds.
    """

    def __init__(self, folder: Path, groups: int) -> None:
        self.folder, self._groups, self._treatments = folder, groups, 0

    def frozen(self, plan: Plan) -> Plan:
        """The next treatment's plan, with a frozen policy in the place of each learner."""
        self._treatments += 1
        plan = replace(plan, agents=named(plan.agents), seeds=min(plan.seeds, self._groups))
        files = {
            group.name: self.folder / f"treatment-{self._treatments}-agents-{number}.npz"
            for number, group in enumerate(plan.agents, start=1)
            if isinstance(group.agent, Learner)
        }
        with explained():
            kept = {name: Policy(file=file) for name, file in files.items() if file.exists()}
        plan = trained(with_agents(plan, kept))
        for group in plan.agents:
            if group.name in files and not files[group.name].exists():
                group.agent.save(files[group.name])
        return plan
