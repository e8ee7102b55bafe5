"""The query market through `tatonne.run` and the command line, against an unbatched NumPy oracle."""

import tempfile

import tatonne
from benchmarks.timing import measure, measure_command, run_parts, show
from tests.pricing.oracle import play_prop_market


def cost(sellers: int, seeds: int, steps: int, workers: int | None = None, router: str = "prop"):
    changes = {"agents.count": sellers, "world.router.kind": router}
    return measure(lambda: tatonne.run("ten-sellers", seeds=seeds, steps=steps, set=changes, workers=workers))


def peers() -> None:
    oracle = 3 * 1000 / measure(lambda: play_prop_market(3, 1000), warm_up=False).cpu
    show("NumPy oracle", f"{oracle:,.0f} agent-steps a CPU-second")
    for seeds, steps, target in ((256, 1000, ""), (256, 10_000, "500×"), (1, 1000, ""), (1, 300_000, "100×")):
        rate = 3 * seeds * steps / cost(3, seeds, steps).cpu
        show(f"{seeds} seeds × {steps:,} steps", f"{rate:,.0f}: {rate / oracle:.0f}×", target)


def scaling() -> None:
    one, two = (cost(3, 256, 10_000, workers).wall for workers in (1, 2))
    show("Two cores against one", f"{one / two:.2f}×", "1.7×")
    for router in ("prop", "gateway-2022"):
        few, many = cost(10, 16, 20_000, router=router).cpu, cost(1000, 16, 200, router=router).cpu
        show(f"An agent-step of 1,000 sellers against 10, `{router}`", f"{many / few:.2f}×", "at most 2×")


def commands() -> None:
    show("`--help`", f"{measure_command('--help').wall:.2f} s", "0.3 s")
    with tempfile.TemporaryDirectory() as cache:
        for name in ("fair-gateway", "update-rules", "todays-gateway", "price-by-shape"):
            cold, warm = (measure_command("run", name, cache=cache) for _ in range(2))
            show(f"`run {name}`, first and second time", f"{cold.wall:.1f} s, {warm.wall:.1f} s", "second: 5 s")
    large = measure_command("run", "fair-gateway", "--seeds", 1000, "--steps", 100_000)
    show("1,000 seeds × 100,000 steps", f"{large.wall:.0f} s, {large.peak_mb:.0f} MB", "1 GB")


if __name__ == "__main__":
    run_parts(commands, peers, scaling)  # commands first, because a child's peak counts its parent's size
