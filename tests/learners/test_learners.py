from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from tatonne import InputError
from tatonne.learners import checkpoints, dqn, evolution, ppo, q_learning
from tatonne.learners.policies import Choices, Gaussian
from tatonne.learners.tasks import Task

KEY = jax.random.PRNGKey(0)


def corridor_step(key, place, action):
    """Action 0 cashes in 0.2 and goes back to the start. Action 1 walks on, and is paid 1 at the far end."""
    walks = jnp.ravel(action)[0] == 1
    return jnp.where(walks, jnp.minimum(place + 1, 2), 0), jnp.where(walks, 1.0 * (place == 2), 0.2)


CORRIDOR = Task(lambda key: jnp.int32(0), lambda place: jax.nn.one_hot(place, 3), corridor_step, steps=20)


def test_advantages_match_their_definition():
    rewards, values = np.random.default_rng(0).normal(size=(2, 5)).astype(np.float32)
    continues = np.array([1, 1, 0, 1, 1], np.float32)
    td_errors = rewards + 0.9 * continues * np.append(values[1:], 2) - values
    expected = [sum(0.72**k * td_errors[t + k] for k in range((3 if t < 3 else 5) - t)) for t in range(5)]
    np.testing.assert_allclose(ppo.advantages(rewards, values, continues, 2.0, 0.9, 0.8), expected, rtol=1e-5)


def test_ppo_learns_from_outside_rollouts_with_masks_and_padding():
    actions, mask = Choices(3, heads=2), np.tile([[True, True, False], [True, True, True]], (1, 128, 1, 1))
    learner, seen, real = ppo.start(KEY, 1, actions, (8,)), np.ones((1, 128, 1), np.float32), np.arange(128)[None] < 64
    compiled = ppo.update._cache_size()
    for index, key in enumerate(jax.random.split(KEY, 30)):
        action, log_probability, value = jax.device_get(ppo.act(key, learner.policy, actions, seen, mask))
        assert (action[..., 0] != 2).all()
        reward = np.where(real, 1.0, -5.0) * action.sum(-1)  # the padding would teach the opposite
        rollout = ppo.Rollout(seen, action, log_probability, value, reward, 0 * reward, mask, real)
        settings = ppo.Settings(learning_rate=0.01, entropy_weight=0.1 / (1 + index))
        learner, diagnostics = ppo.update(key, learner, actions, rollout, 0.0, settings)
    assert actions.mode(learner.policy, seen, mask)[0, 0].tolist() == [1, 2]
    assert diagnostics.entropy < 0.3
    assert ppo.update._cache_size() == compiled + 1


def test_gaussian_scores_are_a_normal_density():
    from scipy.stats import norm

    policy = ppo.start(KEY, 1, Gaussian(2), (8,)).policy
    density, entropy = jax.jit(Gaussian(2).score)(policy, np.zeros(1), np.array([0.3, -1]))
    assert density == pytest.approx(norm.logpdf([0.3, -1], scale=np.exp(-1)).sum(), rel=1e-5)
    assert entropy == pytest.approx(2 * norm.entropy(scale=np.exp(-1)), rel=1e-5)


def test_q_learning_finds_the_known_values():
    table = q_learning.train(KEY, replace(CORRIDOR, steps=300), jnp.argmax, 3, 2, discount=0.6, episodes=4)
    np.testing.assert_allclose(table[:, 1], [0.9, 1.5, 2.5], rtol=0.02)  # episodes end, which shaves a little
    assert (table.argmax(1) == 1).all()


def test_dqn_forgoes_the_quick_reward():
    layers = dqn.train(KEY, CORRIDOR, 2, rounds=20, hidden=(16,))
    assert (dqn.q_values(layers, np.eye(3)).argmax(1) == 1).all()


def test_evolution_solves_rosenbrock_and_ranks_nan_last():
    def losses(x):
        return np.where(x[:, 0] < -1, np.nan, (100 * (x[:, 1:] - x[:, :-1] ** 2) ** 2 + (1 - x[:, :-1]) ** 2).sum(1))

    best, loss = evolution.minimise(losses, np.zeros(5), 0.5, generations=250)
    assert loss < 1e-10
    np.testing.assert_allclose(best, 1, atol=1e-4)


def test_a_resumed_search_repeats(tmp_path):
    search = evolution.start([0, 0])
    candidates = evolution.ask(search, 8)
    search = evolution.tell(search, candidates, candidates.sum(1))
    checkpoints.save(tmp_path / "c.npz", search, {"round": 1})
    resumed, notes = checkpoints.load(tmp_path / "c.npz", evolution.start([0, 0]))
    assert notes == {"round": 1}
    np.testing.assert_array_equal(evolution.ask(resumed, 8), evolution.ask(search, 8))


def test_bad_checkpoints_name_the_cause(tmp_path):
    path, like = tmp_path / "c.npz", {"w": np.zeros(2)}
    checkpoints.save(path, {"w": np.zeros(3)})
    with pytest.raises(InputError, match=r"other settings.*\(3,\) there and \(2,\) here"):
        checkpoints.load(path, like)
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(InputError, match="not a whole checkpoint"):
        checkpoints.load(path, like)
    np.savez(path, format=1, notes="{}", **{"tree['w']": np.array([None, None])})
    with pytest.raises(InputError, match="not a whole checkpoint"):
        checkpoints.load(path, like)
    np.savez(path, format=2, notes="{}")
    with pytest.raises(InputError, match="newer"):
        checkpoints.load(path, like)
