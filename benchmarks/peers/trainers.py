"""stable-baselines3 and SuperSuit: their PPO on CartPole, and their trainers on Tatonne's environments."""

import json
import sys
import time

import gymnasium
import numpy as np
import supersuit
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

TUNED = {"n_steps": 32, "n_epochs": 20, "batch_size": 256, "learning_rate": 1e-3, "gamma": 0.98, "gae_lambda": 0.8}


def speed():
    model, steps = PPO("MlpPolicy", make_vec_env("CartPole-v1", 8, seed=0), seed=0, **TUNED), 20_480
    began = time.process_time()
    model.learn(steps)
    return steps / (time.process_time() - began)


def seat():
    """Train a seller against fixed rivals, seat it in the same market, and give its share of the best revenue."""
    import tatonne
    from tatonne.interop import GymEnv, OutsideAgent

    def environment():
        return gymnasium.wrappers.RescaleAction(GymEnv("fixed-rivals", steps=200), np.float32(-1), np.float32(1))

    copies = VecNormalize(make_vec_env(environment, 4, seed=0), epsilon=1e-30, gamma=0)
    falling = {"learning_rate": lambda left: 3e-3 * left, "gamma": 0}
    model, rescaled = (
        PPO("MlpPolicy", copies, seed=0, **TUNED | falling | {"n_steps": 128}).learn(30_000),
        environment(),
    )
    agent = OutsideAgent(lambda seen: rescaled.action(model.predict(copies.normalize_obs(seen), deterministic=True)[0]))
    result = tatonne.run(
        "fixed-rivals", seeds=2, set={"agents.learner": tatonne.Group(agent, name="learner"), "checks": []}
    )
    return result.metrics["revenue_share"].value


def vectorise():
    """SuperSuit copies an environment by pickling it, and forks for each of its processes."""
    from tatonne.interop import ParallelEnv

    seats = supersuit.pettingzoo_env_to_vec_env_v1(ParallelEnv("fair-gateway", steps=50))
    copies = supersuit.concat_vec_envs_v1(seats, 2, num_cpus=2, base_class="stable_baselines3")
    steps = PPO("MlpPolicy", copies, n_steps=64).learn(1000).num_timesteps
    copies.close()
    return steps


if __name__ == "__main__":
    torch.set_num_threads(1)
    print(json.dumps({"speed": speed, "seat": seat, "vectorise": vectorise}[sys.argv[1]]()))
