"""rejax's PPO on CartPole, at the settings with which it does best. It prints JSON."""

import json
import sys
import time

import jax
import numpy as np
from rejax import PPO

TESTED_EVERY, SOLVED = 4096, 475
SETTINGS = {
    "env": "CartPole-v1",
    "num_envs": 16,
    "num_steps": 64,
    "num_epochs": 4,
    "num_minibatches": 4,
    "learning_rate": 2.5e-3,
    "agent_kwargs": {"hidden_layer_sizes": (64, 64), "activation": "tanh"},
}


def speed(steps):
    """CPU-seconds to trace and compile, and then to train for so many steps."""
    algorithm = PPO.create(total_timesteps=steps, eval_freq=steps, skip_initial_evaluation=True, **SETTINGS)
    algorithm = algorithm.replace(eval_callback=lambda *_: 0.0)
    start = time.process_time()
    program = jax.jit(algorithm.train).lower(jax.random.PRNGKey(0)).compile()
    ready = time.process_time()
    jax.block_until_ready(program(jax.random.PRNGKey(0)))
    return {"compile": ready - start, "train": time.process_time() - ready}


def steps_to_solve(seeds):
    algorithm = PPO.create(total_timesteps=40 * TESTED_EVERY, eval_freq=TESTED_EVERY, **SETTINGS)
    train = jax.jit(algorithm.train)
    returns = [train(jax.random.PRNGKey(seed))[1][1].mean(axis=1) for seed in range(seeds)]
    return [int(np.append(np.asarray(own) >= SOLVED, True).argmax()) * TESTED_EVERY for own in returns]


if len(sys.argv) > 3:
    jax.config.update("jax_compilation_cache_dir", sys.argv[3])
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
print(json.dumps({"speed": speed, "solve": steps_to_solve}[sys.argv[1]](int(sys.argv[2]))))
