"""Learning at two levels: a slow leader sets the rules, and followers learn to live under them.

Followers who learn beside their leader only ever answer its latest rule, and it is judged by followers who have not
caught up. So they first learn to answer any rule; the leader then learns against that answer; and before anything is
measured, they learn again under its frozen rule.
"""

from typing import Generic, Literal, NamedTuple, Protocol, TypeVar

Followers = TypeVar("Followers")
Leader = TypeVar("Leader")
Stage = Literal["pretraining", "design", "retraining"]
"""The leader plays at random in the first, learns in the second, and is frozen in the third."""


class Levels(NamedTuple, Generic[Followers, Leader]):
    """What each level has learnt."""

    followers: Followers
    leader: Leader


class StageTrainer(Protocol[Followers, Leader]):
    """How the agents of one world go through a stage."""

    def train(self, stage: Stage, levels: Levels[Followers, Leader]) -> Levels[Followers, Leader]: ...


def designed(
    trainer: StageTrainer[Followers, Leader], pretrained: Levels[Followers, Leader]
) -> Levels[Followers, Leader]:
    """The leader's rule, with followers retrained under it.

    They start again from their pre-training, so that every leader is judged by followers who have learnt as much.
    """
    leader = trainer.train("design", pretrained).leader
    return trainer.train("retraining", Levels(pretrained.followers, leader))


def two_levels(
    trainer: StageTrainer[Followers, Leader], untrained: Levels[Followers, Leader]
) -> Levels[Followers, Leader]:
    """All three stages."""
    return designed(trainer, trainer.train("pretraining", untrained))
