"""What a report shows of training: how each group's reward rose, and what its policy came to."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import jax
import numpy as np
import polars as pl

from tatonne.core.panels import Lines, Panel, Table
from tatonne.core.result import Result
from tatonne.learners.contract import Survey
from tatonne.learners.trained import TABLE, Policy

_POINTS = 41
_MOST_SEEDS, _MOST_MEMBERS = 16, 4
_STAGES = {
    "training": "Learning",
    "pretraining": "Pre-training, under a leader who plays at random",
    "design": "Design, in which the leader learns",
    "retraining": "Retraining, under the leader's frozen rule",
}


def with_training(
    result: Result, policies: Mapping[str, Policy], curves: Sequence[pl.DataFrame], surveys: Mapping[str, Survey]
) -> Result:
    """The result with its policies, and charts of them and of their training."""
    tables = {TABLE: pl.concat(policy.as_table(group) for group, policy in policies.items())}
    panels: list[Panel] = []
    for number, (group, policy) in enumerate(policies.items(), 1):
        if found := _responses(policy, surveys[group]):
            tables[f"policy_{number}"], observed = found
            shared: dict[str, Any] = {
                "x": "observed",
                "y": {"action": "action"},
                "x_label": observed,
                "y_label": "action",
            }
            by = "member" if policy.members > 1 else None
            panels.append(Lines(title=f"What {group} learnt to do", table=f"policy_{number}", by=by, **shared))
    for curve in curves:
        stage, column = curve["stage"][0], curve.columns[-1]
        tables[stage] = curve.drop("stage")
        panels.append(
            Lines(
                title=_STAGES[stage],
                note="While they still explore. The metrics come from the frozen policies, on other draws.",
                table=stage,
                x="step",
                y={column: column},
                by="group",
                x_label="steps of training",
                y_label="reward for an episode" if column == "return" else "reward for a step",
            )
        )
    # They come first, since the series of frozen policies are mostly level.
    return replace(result, panels=(*panels, *result.panels), tables={**result.tables, **tables})


def _responses(policy: Policy, survey: Survey) -> tuple[pl.DataFrame, str] | None:
    """A single action against the one observed number that varies, and that number's name; None if there are more."""
    features = np.nan_to_num(survey.features)
    (varying,) = np.nonzero(np.ptp(features, axis=0) > 0)
    if len(varying) != 1 or policy.actions.shape or survey.has_mask:
        return None
    points = np.unique(np.quantile(features[:, varying[0]], np.linspace(0, 1, _POINTS), method="nearest"))
    rows = np.tile(features[0], (len(points), 1))
    rows[:, varying[0]] = points
    actions = policy.all_actions(rows)[:_MOST_SEEDS, :_MOST_MEMBERS]
    seed, member, observed = np.meshgrid(
        policy.seeds[: len(actions)], 1 + np.arange(actions.shape[1]), points, indexing="ij"
    )
    columns = {
        "seed": seed,
        "member": np.char.add("member ", member.astype(str)),
        "observed": observed,
        "action": actions,
    }
    return pl.DataFrame(jax.tree.map(np.ravel, columns)), survey.names[varying[0]]


def with_deviations(result: Result, columns: Mapping[str, object]) -> Result:
    """The result with a table of what each seat would gain by its best response."""
    note = "Each seat's mean reward, and what the best response that was found adds to it."
    panel = Table(title="Who could do better", note=note, table="deviations")
    return result.with_panels(panel, deviations=pl.DataFrame(dict(columns)))
