"""Auditing pricing policies: those that Q-learners arrive at, or a user's own."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from threading import Event

import numpy as np
import polars as pl

from tatonne.competition.collusion.audit import Audit, audit, cross_play
from tatonne.competition.collusion.learning import QPricing, Trained
from tatonne.competition.collusion.measures import AUDIT, CROSS_PLAY, TRAINING, answer
from tatonne.competition.collusion.oligopoly import Oligopoly
from tatonne.competition.collusion.reading import policy_table, read_policies
from tatonne.core.cores import on_threads
from tatonne.core.errors import InputError
from tatonne.core.panels import Bars, HeatMap, Lines, Panel
from tatonne.core.plan import Experiment, Plan
from tatonne.core.progress import progress
from tatonne.core.result import Result
from tatonne.core.spec import DataPath

_GAINS = {"profit_gain": "own rivals", "cross_play_gain": "unseen rivals", "random_gain": "random prices"}


def _refuse_agents(plan: Plan) -> None:
    if plan.agents:
        raise InputError("this world has no agents. Remove them, and set market.firms")


class Collusion(Experiment):
    """Trains Q-learning firms together in each seed, and audits them. Their unseen rivals are the next seed's."""

    market: Oligopoly = Oligopoly()
    """The firms and their demand."""
    learner: QPricing = QPricing()
    """How every firm learns."""

    def metric_names(self, plan: Plan) -> list[str]:
        _refuse_agents(plan)
        return [*AUDIT, *CROSS_PLAY, *TRAINING]

    def run(self, plan: Plan) -> Result:
        seeds, market = range(plan.seed, plan.seed + plan.seeds), self.market

        def one(seed: int, stop: Event) -> tuple[Trained, Audit]:
            trained = self.learner.train(market, seed, stop)
            advance(1)
            return trained, audit(market, trained.policy, trained.state)

        with progress("Learning", plan.seeds + 1) as advance:
            runs = on_threads(one, [*seeds, seeds.stop])
        for (trained, found), (strangers, _) in pairwise(runs):
            found.metrics["cross_play_gain"] = cross_play(market, trained.policy, strangers.policy)
            found.metrics.update(periods=trained.periods, converged=float(trained.converged))
        return _present(market, [found for _, found in runs[:-1]], seeds, runs[0][0].policy)


class CollusionAudit(Experiment):
    """Audits pricing policies from a table. Several runs in it count as seeds, and meet in cross-play."""

    policy: DataPath
    """A table of the firms' pricing policies."""
    market: Oligopoly = Oligopoly()
    """The firms and their demand."""

    @cached_property
    def _loaded(self) -> tuple[Oligopoly, list[np.ndarray]]:
        return read_policies(self.policy, self.market)

    def metric_names(self, plan: Plan) -> list[str]:
        _refuse_agents(plan)
        return [*AUDIT, *(CROSS_PLAY if len(self._loaded[1]) > 1 else ())]

    def run(self, plan: Plan) -> Result:
        market, policies = self._loaded
        audits = on_threads(lambda policy, _: audit(market, policy), policies)
        if len(policies) == 1:
            return _present(market, audits, None, policies[0])
        for found, policy, strangers in zip(audits, policies, [*policies[1:], policies[0]], strict=True):
            found.metrics["cross_play_gain"] = cross_play(market, policy, strangers)
        return _present(market, audits, range(len(policies)), policies[0])


def _present(market: Oligopoly, audits: Sequence[Audit], seeds: range | None, first: np.ndarray) -> Result:
    metrics = pl.DataFrame([found.metrics for found in audits])
    gains = metrics.select(**{label: name for name, label in _GAINS.items() if name in metrics.columns}).unpivot()
    deviator, rivals = np.mean([found.response for found in audits], axis=0).T
    response = {"period": range(len(rivals)), "deviator": deviator, "rivals": rivals}
    response |= {"one-shot Nash": market.nash_prices.mean(), "cartel": market.cartel_prices.mean()}
    policy = policy_table(market, first)
    tables = {
        "metrics": pl.DataFrame({"seed": seeds}).hstack(metrics) if seeds else metrics,
        "gains": gains,
        "response": pl.DataFrame(response),
        "policy": policy,
        "first_firm": policy.filter(firm=1),
    }
    panels: tuple[Panel, ...] = (
        Lines(
            title="A forced price cut",
            note="In period 1 one firm plays its one-shot best response. Then all follow their policies.",
            table="response",
            x="period",
            y={name: name for name in list(response)[1:]},
            x_label="period",
            y_label="mean price",
        ),
        Bars(
            title="Profit gain",
            table="gains",
            x="variable",
            y="value",
            x_label="against",
            y_label="profit gain (0 is Nash, 1 the cartel)",
        ),
        HeatMap(
            title="Firm 1's policy, in the first run",
            table="first_firm",
            x="last_2",
            y="last_1",
            z="price",
            x_label="firm 2's last price",
            y_label="own last price",
            z_label="next price",
        ),
    )
    meanings = {name: known for name, known in (AUDIT | CROSS_PLAY | TRAINING).items() if name in metrics.columns}
    result = Result(tables, title="A collusion audit", panels=panels, meanings=meanings)
    return result.answered(answer(result, market))
