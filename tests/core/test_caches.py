"""A cache is never a reason to fail."""

import os
import subprocess
import sys
import time

from tatonne.core import caches

USE = """
import resource, signal, sys
if "full" in sys.argv:  # every write to a file now fails, as on a full disk
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
import numpy as np, jax
from tatonne.core import compiling, kernels
assert kernels.pick(np.array([0.5, 0.5]), 0.7) == 1
compiling.use_disk_cache()
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
assert jax.jit(lambda x: x + 1)(1) == 2
print(sum(kernels.pick.stats.cache_hits.values()))
"""


def hits(home, *arguments):
    environment = {key: value for key, value in os.environ.items() if key != "NUMBA_CACHE_DIR"}
    command = [sys.executable, "-c", USE, *arguments]
    done = subprocess.run(command, env=environment | {"XDG_CACHE_HOME": str(home)}, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return int(done.stdout)


def test_kernels_are_kept_in_the_users_cache_and_damage_is_mended(tmp_path):
    assert [hits(tmp_path), hits(tmp_path)] == [0, 1]
    kept = [path for part in ("numba", "jax") for path in (tmp_path / "tatonne" / part).rglob("*") if path.is_file()]
    assert any(path.suffix == ".nbi" for path in kept)
    for path in kept:
        path.write_bytes(b"")
    assert [hits(tmp_path), hits(tmp_path)] == [0, 1]


def test_a_cache_that_cannot_be_made_or_written_is_done_without(tmp_path):
    (tmp_path / "file").touch()
    assert hits(tmp_path / "file") == hits(tmp_path / "full", "full") == 0


def test_what_is_old_or_over_the_limit_is_pruned(tmp_path):
    for name, days in {"jax/new": 0, "numba/a/older": 3, "traces/b/oldest": 5, "traces/c/stale": 40}.items():
        (path := tmp_path / name).parent.mkdir(parents=True)
        path.write_bytes(bytes(10))
        os.utime(path, (time.time() - days * 86_400,) * 2)
    caches.prune(tmp_path, most_bytes=25)
    assert sorted(path.name for path in tmp_path.rglob("*") if path.is_file()) == ["new", "older"]
