"""Gather-Trade-Build beside the `ai-economist` package: its speed, and one episode step by step."""

import time

import numpy as np

import tatonne
from benchmarks.timing import ROOT, ask_peer, measure, run_parts, show
from tatonne import tax
from tatonne.core.compiling import dispatch_inline, use_disk_cache
from tatonne.core.statistics import estimate
from tatonne.tax.training import Rule
from tatonne.tax.world.observations import WINDOW
from tatonne.training.levels import Levels

_CHECKPOINTS = ROOT / "runs" / "checkpoints"


def full_speed(workers: int, count: int) -> float:
    """Random legal actions, with every observation, mask and reward. As for the peer, choosing is not timed."""
    random, speeds = np.random.default_rng(0), []
    for seed in range(3):
        episodes, spent = tax.Episodes(tax.Economy(workers=workers), count, seed=seed), 0.0
        legal = episodes.observe()[1]
        for _ in range(episodes.steps):
            actions = (random.random(legal.shape) * legal).argmax(-1)
            began = time.process_time()
            episodes.step(actions)
            legal, *_ = episodes.observe()[1], episodes.observe_planner(), episodes.utility, episodes.welfare
            spent += time.process_time() - began
        speeds.append(count * episodes.steps / spent)
    return max(speeds)


def training_speed(workers: int, rounds: int = 10) -> float:
    """Retraining under US rates, with workers who already gather, trade and build."""
    trainer = tax.Trainer(tax.Economy(workers=workers), tax.Workers(), tax.Training(pretraining=20, retraining=rounds))
    workforce = trainer.pretrain()
    cost = measure(lambda: trainer.train("retraining", Levels(workforce, Rule(tax.UsFederal()))), warm_up=False)
    return rounds * trainer.batch_size * trainer.steps / cost.cpu


def peers() -> None:
    use_disk_cache()
    dispatch_inline()
    peer = ask_peer("tax", "speed")
    show("`ai-economist`, full observations", f"{peer:,.0f}")
    for what, target, few, many in (
        ("Full observations", "100×", full_speed(4, 64), full_speed(40, 16)),
        ("Macro actions, training included", "300×", training_speed(4), training_speed(40)),
    ):
        show(what, f"{few:,.0f}, or {few / peer:.0f}×", target)
        show("The same with 40 workers", f"{few / many:.1f}× the time", "at most 15×")


def parity() -> None:
    """Regrowth is certain and there is no bonus, so the only chance left is the order of moves.

    That matters if two workers contest a cell, which they do not in this episode.
    """
    payments, draws, steps = ask_peer("tax", "episode")
    deals = (tax.Episodes(tax.Economy(regrowth=1, payments=payments), seed=seed) for seed in range(1000))
    episodes = next(deal for deal in deals if np.allclose(deal.workers["payment"], payments))
    episodes.workers["bonus"], episodes.workers["skill_draw"] = 0, draws
    for actions, choices, expected in steps:
        if episodes.time % 100 == 0:
            episodes.set_rates(episodes.rates_chosen([choices]))
        before = np.append(episodes.utility, episodes.welfare)
        episodes.step([actions])
        seen, masks = episodes.observe()
        found = {
            "coin": episodes.coin[0],
            "labour": episodes.workers["labour"][0],
            "rewards": np.append(episodes.utility, episodes.welfare) - before,
            "masks": masks[0],
            "windows": seen[0, :, :WINDOW],
            "numbers": np.sort(seen[0, :, WINDOW + 1 :]),  # the peer lists them in another order
        }
        for name, values in found.items():
            np.testing.assert_allclose(values, expected[name], atol=1e-5, err_msg=f"{name}, step {episodes.time}")
    print(f"All {episodes.time} steps agree, through {episodes.worlds['trades'].sum()} trades.")


def _welfare(schedules: dict[str, list[float]], seeds: range) -> dict[str, np.ndarray]:
    """Each schedule's welfare in each seed, with workers retrained under it as in the full study."""
    agents = [{"kind": "fixed-rates", "name": name, "schedule": rates} for name, rates in schedules.items()]
    changes = {"agents": agents, "checks": [], "world.checkpoints": _CHECKPOINTS, "world.training.deviation": 1}
    result = tatonne.run("gather-trade-build-full", seed=seeds[0], seeds=len(seeds), set=changes)
    return {name: result.samples(f"welfare_{name}") for name in schedules}


def _best(schedules: dict[str, list[float]], seeds: range) -> list[str]:
    """Their names, best first."""
    found = {name: own.mean() for name, own in _welfare(schedules, seeds).items()}
    for name in sorted(found, key=found.get, reverse=True):
        show(f"{name}, on seeds {seeds[0]} to {seeds[-1]}", f"{found[name]:.1f}")
    return sorted(found, key=found.get, reverse=True)


def search() -> None:
    """Is there a schedule that beats the best flat tax? It takes about 45 CPU-minutes, and resumes if it is stopped.

    The first candidates have one rate below an income and another above. The second lie near the best of those, which
    spares the first bracket. The best of the second meets the best flat tax on seeds that neither search has seen.
    """
    floors = np.array(tax.Economy().brackets)
    flat = {f"flat {rate:.0%}": [rate] * len(floors) for rate in (0.2, 0.3, 0.4, 0.5)}
    two_rates = {
        f"{below:.0%} up to {cut:.0f}, then {above:.0%}": np.where(floors < cut, below, above).tolist()
        for cut in floors[1:4]
        for below, above in ((0, 0.3), (0, 0.5), (0.15, 0.4), (0.3, 0.55), (0.45, 0.2), (0.7, 0.3))
    }
    rival = next(name for name in _best(flat | two_rates, range(100, 102)) if name in flat)
    spared = {
        f"0% up to 10, {middle:.0%} up to 84, then {top:.0%}": [0, middle, middle, top, top, top, top]
        for middle, top in ((0.3, 0.3), (0.25, 0.25), (0.35, 0.35), (0.35, 0.25), (0.3, 0.2))
    }
    best = _best(spared, range(6))[0]
    judged = _welfare({rival: flat[rival], best: spared[best]}, range(10, 30))
    lead = estimate((judged[best] - judged[rival]) / judged[rival].mean())
    show(
        f"{best} ({judged[best].mean():.1f}) over {rival} ({judged[rival].mean():.1f})",
        f"{lead.value:+.1%} ({lead.low:+.1%} to {lead.high:+.1%})",
    )


if __name__ == "__main__":
    run_parts(peers, parity, search)
