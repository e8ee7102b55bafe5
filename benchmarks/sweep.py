"""A sweep's throughput against the engine's own, and a cluster's overhead for each batch."""

import resource
import time

import tatonne
from benchmarks.timing import measure, show

GRID = {
    "world.router.price_weight": {"low": 0.5, "high": 1, "points": 40},
    "world.budget": {"low": 2e-5, "high": 1e-4, "points": 25},
}


def main() -> None:
    engine = measure(lambda: tatonne.run("fair-gateway", seeds=4096, record=tatonne.Record(points=0), workers=1), 1)
    one = measure(lambda: tatonne.sweep("fair-gateway", GRID, seeds=16, workers=1), 1)
    two = measure(lambda: tatonne.sweep("fair-gateway", GRID, seeds=16, workers=2), 1, warm_up=False)
    share = (16_000 / one.cpu) / (4096 / engine.cpu)
    show("1,000 settings × 16 seeds", f"{one.cpu:.1f} CPU-s: {share:.0%} of the engine's throughput", "70%")
    show("Two workers against one", f"{one.wall / two.wall:.2f}×", "1.7×")
    show("Peak memory", f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB", "2 GB")

    from distributed import LocalCluster

    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        for label in ("cold", "warm"):
            wall, cpu = time.perf_counter(), time.process_time()
            tatonne.sweep("fair-gateway", GRID, seeds=16, cluster=cluster.scheduler_address)
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
            show(f"Two Dask workers, {label}", f"{wall:.1f} s; client and scheduler {cpu / 63 * 1000:.0f} ms a batch")


if __name__ == "__main__":
    main()
