"""Three separate verdicts on a profile, and a diagnostic for each decision."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from tatonne.core.errors import InputError
from tatonne.games.open.arrays import Arrays
from tatonne.games.open.backup import evaluate, others_chances, piece_values, reached, realised
from tatonne.games.open.chances import merged
from tatonne.games.open.diagnostics import LEAST_STAKE, ROUNDING, Diagnostic
from tatonne.games.open.profiles import move_in


@dataclass(frozen=True)
class Report:
    """The verdicts on a profile, with each player's expected `payoffs` and a diagnostic for each decision."""

    payoffs: dict[str, float]
    gains: dict[str, float]
    """What each player gains from the start by a full best response."""
    subgame_gain: float
    """The most that one player gains in any subgame or state, reached or not."""
    diagnostics: list[Diagnostic] = field(repr=False)
    """Those off the path of play are included wherever the others' strategies define a belief."""
    epsilon: float = 0.0

    @property
    def deviations(self) -> list[Diagnostic]:
        """The decisions on the path of play at which another move pays more."""
        return [each for each in self.diagnostics if each.reached and not each.ok]

    @property
    def exploitability(self) -> float:
        """The most that one player gains from the start by a full best response."""
        return max(self.gains.values())

    @property
    def one_step(self) -> bool:
        """No one gains by changing one decision that play reaches."""
        return not self.deviations

    @property
    def nash(self) -> bool:
        """Whether no player gains more than `epsilon` by a full best response. `ok` is the same."""
        return self.exploitability <= self.epsilon

    @property
    def perfect(self) -> bool:
        """Subgame perfect; in a game of stages, Markov perfect."""
        return self.subgame_gain <= self.epsilon

    ok = nash

    def at(self, decision: str, seen: object = None, stage: int | None = None) -> Diagnostic:
        """Look up one diagnostic.

        Args:
            decision: Its name.
            seen: What the player sees there.
            stage: Counted from 0; by default the first that has it.

        Returns:
            The diagnostic.
        """
        for each in self.diagnostics:
            if (each.decision, each.seen) == (decision, seen) and stage in (None, each.stage):
                return each
        raise InputError(f"decision {decision!r} never sees {seen!r} under this profile.")


def _largest(arrays: Arrays, sizes: np.ndarray) -> np.ndarray:
    """[player]: the largest of these sizes of values, or of what may have cancelled in them."""
    return np.maximum(sizes.reshape(-1, sizes.shape[-1]).max(axis=0), arrays.prizes)


def subgame_gains(arrays: Arrays, played: np.ndarray, best: np.ndarray) -> np.ndarray:
    """From values with a last axis for the player. What rounding explains is no gain."""
    stakes = np.maximum(abs(played), abs(best))
    floor = LEAST_STAKE * _largest(arrays, stakes)
    return np.where(best - played > ROUNDING * np.maximum(stakes, floor), best - played, 0.0)


def check(arrays: Arrays, policies: np.ndarray, epsilon: float = 0.0) -> Report:
    """Judge policies by [stage, move], letting gains of up to `epsilon` pass."""
    backups, possible = evaluate(arrays, policies), reached(arrays, arrays.uniform())
    played = piece_values(backups)
    gains = subgame_gains(arrays, played, piece_values(evaluate(arrays, policies, best=True)))
    stakes = _largest(arrays, abs(played))
    diagnostics = [
        found
        for stage, on_path in enumerate(reached(arrays, policies))
        for found in _diagnose(
            arrays, stage, policies[stage], backups[stage].worth, possible[stage], on_path, stakes, epsilon
        )
    ]

    def from_start(values: np.ndarray) -> dict[str, float]:
        return dict(zip(arrays.players, (arrays.start @ values[0]).tolist(), strict=True))

    return Report(from_start(played), from_start(gains), float(gains[possible].max()), diagnostics, epsilon)


def _diagnose(
    arrays: Arrays,
    stage: int,
    policy: np.ndarray,
    worth: np.ndarray,
    possible: np.ndarray,
    on_path: np.ndarray,
    stakes: np.ndarray,
    epsilon: float,
) -> Iterator[Diagnostic]:
    stops, plan = arrays.stops, realised(policy, *arrays.tiers)
    own = (np.arange(len(stops.target)), arrays.owners[stops.target])
    weights = others_chances(stops, plan)[own]
    total, sunk, scale = (np.bincount(stops.target, weights * x) for x in (1, stops.paid[own], stops.carry[own]))
    for number in np.flatnonzero(possible[arrays.pieces] & (scale > 0)).tolist():
        information_set = arrays.information_sets[number]
        node, beliefs = information_set.node, (weights[arrays.stops_of[number]] / total[number]).tolist()
        values = (worth[arrays.span(number)] - sunk[number]) / scale[number]
        yield Diagnostic(
            decision=node.name,
            player=node.player,
            seen=node.seen,
            hidden=merged(zip(information_set.secrets, beliefs, strict=True)),
            move=move_in(arrays, policy, number),
            values=dict(zip(node.options, values.tolist(), strict=True)),
            reached=bool(on_path[arrays.pieces[number]] and plan[arrays.parents[number]]),
            stage=stage if (arrays.stages or 1) > 1 else None,
            epsilon=epsilon,
            stakes=float(stakes[arrays.owners[number]]),
        )
