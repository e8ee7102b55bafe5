"""The sentences that open a sitting's report: what the people did, beside what the agents do in their seats."""

from collections.abc import Mapping, Sequence
from math import isfinite

import numpy as np

from tatonne.core.answers import Comparison, comparison, in_sentences
from tatonne.core.numbers import FRACTION, capitalised, spoken
from tatonne.core.panels import Metric, name_in_words
from tatonne.core.result import Result
from tatonne.core.statistics import estimate
from tatonne.play.game import Game
from tatonne.play.room import Party, Room

_MOST_ROLES, _MOST_METRICS = 2, 2
"""That an answer speaks of. The panels have the rest."""
_REWARD = Metric(meaning="", label="reward a step")


def without_games(room: Room) -> str:
    """The answer while no group counts."""
    joined = sum(player.has_joined for player in room.players.values())
    if any(party.is_done and not party.failure for party in room.parties):
        why = "no group finished with enough moves of its own"
    else:
        why = "no group played to the end" if room.is_played_out else "no group has finished yet"
    return f"Nothing can be said of how people play, because {why}. {joined} of {len(room.players)} players joined."


def of_people(parties: Sequence[Party], people: Sequence[Sequence[Game]], agents: Sequence[Sequence[Game]]) -> str:
    """Who played, and what they earned. `people` and `agents` each hold, for each treatment, a game for each group."""
    players = sum(len(party.members) for party in parties)
    own_moves = spoken(float(np.mean([game.own_share() for games in people for game in games])), FRACTION)
    who = "One person" if players == 1 else f"{players:,} people"
    groups = f" in {len(parties):,} groups" if len(parties) > 1 else ""
    sentences = [f"{who} played{groups}, and made {own_moves} of the moves in their seats."]
    treatment, where = people[0][0].treatment, " over all treatments" if len(people) > 1 else ""
    for role, wording in list(treatment.wordings.items())[:_MOST_ROLES]:
        seats = [seat for seat in treatment.people if treatment.seats[seat].role.name == role]
        own, others = _rewards(people, seats).mean(axis=0), _rewards(agents, seats).mean(axis=0)
        sentences.append(
            f"As {wording.title or role}, a person's reward was {spoken(own.mean())} a step{where}, against "
            f"{spoken(others.mean())} for an agent in the same seat{_how_sure(own, others)}."
        )
    if len(parties) == 1:
        sentences.append("One group is too few to tell whether people play differently.")
    return " ".join(sentences)


def of_metrics(people: Mapping[str, Result], agents: Mapping[str, Result], metrics: Sequence[str]) -> str:
    """The main metrics: with people against agents alone or, given several treatments, with people in each."""
    sentences = []
    for metric in list(dict.fromkeys(metrics))[:_MOST_METRICS]:
        measured = {treatment: result for treatment, result in people.items() if metric in result.metric_names}
        if measured:
            treatment, result = next(iter(measured.items()))
            meaning = result.meanings.get(metric)
            if len(people) > 1:
                samples = {name: each.samples(metric) for name, each in measured.items()}
                sentences.append(_with_people(comparison(metric, meaning, samples)))
            else:
                name, alone = capitalised(name_in_words(metric, meaning)), agents[treatment].quote(metric)
                sentences.append(f"{name} was {result.quote(metric)} with people, and {alone} with agents alone.")
    return " ".join(filter(None, sentences))


def of_treatments(people: Sequence[Sequence[Game]]) -> str:
    """In which treatment people earned most, for a scenario that names no metric. Nothing, if there is only one."""
    rewards = _rewards(people, people[0][0].treatment.people)
    samples = {games[0].treatment.name: own for games, own in zip(people, rewards, strict=True)}
    return _with_people(comparison("reward", _REWARD, samples))


def _with_people(compared: Comparison | None) -> str:
    """The comparison as a clause. A capital that is not the start of a word, as in "A's payoff", stays."""
    if compared is None:
        return ""
    sentence = in_sentences([compared])
    clause = sentence[0].lower() + sentence[1:] if sentence[1:2].islower() else sentence
    return f"With people playing, {clause}"


def _rewards(games: Sequence[Sequence[Game]], seats: Sequence[str]) -> np.ndarray:
    """The mean reward a step in these seats, by treatment and group."""
    return np.array([[np.mean([game.earned[seat] for seat in seats]) / game.now for game in row] for row in games])


def _how_sure(own: np.ndarray, others: np.ndarray) -> str:
    """Whether the 95% interval of the difference, group by group, leaves out zero."""
    difference = estimate(own - others)
    if spoken(own.mean()) == spoken(others.mean()) or not isfinite(difference.high - difference.low):
        return ""
    return ", which is no clear difference" if difference.low <= 0 <= difference.high else ", a clear difference"
