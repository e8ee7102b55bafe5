"""How many copies of the world to train in, and for how long: what the learners ask for, fitted to the scenario."""

from collections.abc import Sequence
from math import ceil, lcm

import numpy as np

from tatonne.core.errors import InputError
from tatonne.core.plan import Training
from tatonne.engine.copies import Copies
from tatonne.learners.contract import Survey
from tatonne.learners.rounds import Rounds
from tatonne.learners.trainees import Trainee
from tatonne.training.surveying import LONGEST_RUN

_WHOLE_RUN = 256  # steps, up to which a round is the scenario's whole run
_SLOW_DECISIONS = 4  # that a slow role makes in a round
_SEATS_TO_A_COPY = 4  # that share one policy, before fewer copies will do
_FEWEST_COPIES, _MOST_COPIES = 16, 2048
_USEFUL_SURPLUS = 2
_PLAIN_SHARE = 0.5  # of the usual rounds, in plain Python
_MOST_ROUND_BYTES = 2e9
_BYTES_TO_A_NUMBER = 8 * 4  # observations are held before and after a decision, and again in standard units


def sized(
    trainees: Sequence[Trainee], surveys: Sequence[Survey], settings: Training, steps: int, is_compiled: bool
) -> tuple[Rounds, Copies]:
    """The rounds and copies for these learners, in a scenario of so many steps. Each gets at least what it asks for."""
    pairs = list(zip(trainees, surveys, strict=True))
    is_whole = any(group.agent.whole_runs and survey.has_memory for group, survey in pairs)
    wanted = max(
        group.agent.effort.decisions if group.role.every == 1 else _SLOW_DECISIONS * group.role.every
        for group in trainees
    )
    # Where the future counts, so does the end of a short run.
    fits_a_round = steps <= _WHOLE_RUN and any(group.agent.gamma > 0 for group in trainees)
    usual_length = steps if fits_a_round else wanted
    length = min(settings.round_steps or (LONGEST_RUN if is_whole else usual_length), steps)
    to_a_run = 1
    if length < steps:
        period = lcm(*(group.role.every for group in trainees))
        if not (settings.round_steps or is_whole):
            length = steps // ceil(steps / length)  # so that the rounds reach the run's last steps
        length = min(max(length // period, 1) * period, steps)
        to_a_run = 1 if is_whole else steps // length

    def copies_for(group: Trainee) -> int:
        effort = group.agent.effort
        sharing = ceil(group.count / group.members / _SEATS_TO_A_COPY)
        # Where rounds are longer than it asked for, fewer copies give as many decisions.
        fewest = min(effort.copies, _FEWEST_COPIES * (1 + group.agent.whole_runs))
        copies = effort.copies * min(effort.decisions, wanted // group.role.every) * group.role.every // length
        return max(int(np.clip(copies, fewest, _MOST_COPIES)) // sharing, 2)

    is_paired = any(group.agent.mirrors for group in trainees)
    copies = settings.copies or 2 * ceil(max(map(copies_for, trainees)) / 2)
    if copies < 2 and any(group.agent.whole_runs for group in trainees):
        raise InputError("training.copies = 1: evolution compares copies of the world. Give 2 or more.")
    numbers = copies * length * sum(group.count * survey.features.shape[1] for group, survey in pairs)
    if (size := numbers * _BYTES_TO_A_NUMBER) > _MOST_ROUND_BYTES:
        raise InputError(
            f"a round of training would hold {size / 1e9:.1f} GB; the limit is {_MOST_ROUND_BYTES / 1e9:.0f}. "
            "Lower training.copies or training.round_steps."
        )

    def rounds_for(group: Trainee) -> int:
        """Fewer, down to half, where each holds far more decisions than it asked for."""
        effort = group.agent.effort
        surplus = copies * length / group.role.every / (effort.copies * effort.decisions)
        return int(effort.rounds * np.clip(_USEFUL_SURPLUS / surplus, 0.5, 1))

    usual = max(map(rounds_for, trainees))
    count = settings.rounds or (usual if is_compiled else int(usual * _PLAIN_SHARE))
    ends_run = length == steps and all(survey.ended is None for survey in surveys)
    return Rounds(count, length, to_a_run, ends_run), Copies(copies, is_paired)
