"""AutoAgora's bandit in plain, unbatched NumPy: the reference for the tests and the baseline for speed."""

import numpy as np


class OracleBandit:
    def __init__(self, update="rolling-ppo", start_price=1e-6, start_spread=0.1, learning_rate=0.001, pull=True):
        self.update, self.rate, self.pull = update, learning_rate, pull
        self.size = 30 if update == "ppo" else 10
        self.start = np.log([start_price * 1e6, start_spread])
        self.policy = self.start.copy()
        self.momentum, self.scale, self.steps = np.zeros(2), np.zeros(2), 0
        self.samples = []

    def mean_and_spread(self):
        return min(self.policy[0], np.log(1e5)), min(np.exp(self.policy[1]), 2.0)

    def propose(self, generator):
        return 1e-6 * np.exp(generator.normal(*self.mean_and_spread()))

    def observe(self, price, queries_per_second):
        x, (mean, spread) = np.log(price * 1e6), self.mean_and_spread()
        self.samples.append((x, -0.5 * ((x - mean) / spread) ** 2 - np.log(spread), price * queries_per_second))
        if len(self.samples) < self.size:
            return
        xs, old_density, rewards = np.array(self.samples).T
        advantage = (rewards - rewards.mean()) / (rewards.std(ddof=1) + 1e-10)
        for _ in range(1 if self.update == "vpg" else 10):
            self.descend(self.gradient(xs, old_density, advantage))
        self.samples = self.samples[1:] if self.update == "rolling-ppo" else []

    def gradient(self, xs, old_density, advantage):
        mean, spread = self.mean_and_spread()
        z = (xs - mean) / spread
        free = self.policy <= np.log([1e5, 2.0])
        if self.update == "vpg":
            gain = np.array([np.mean(advantage * z) / spread, np.mean(advantage * (z * z - 1))])
            return -gain * free - [0, np.exp(-self.policy[1] - 5)]
        ratio = np.exp(-0.5 * z * z - np.log(spread) - old_density)
        weight = np.where((advantage > 0) & (ratio > 1.1) | (advantage < 0) & (ratio < 0.9), 0, ratio * advantage)
        gain = np.array([np.mean(weight * z) / spread, np.mean(weight * (z * z - 1)) + 0.1])
        shift = self.policy - self.start
        return -gain * free + 0.1 * self.pull * np.array([np.sign(shift[0]), shift[1] > 0])

    def descend(self, gradient):
        self.steps += 1
        self.momentum = 0.9 * self.momentum + 0.1 * gradient
        self.scale = 0.999 * self.scale + 0.001 * gradient**2
        scale = np.sqrt(self.scale / (1 - 0.999**self.steps))
        self.policy -= self.rate * self.momentum / (1 - 0.9**self.steps) / (scale + 1e-8)


def play_prop_market(sellers, steps, seed=0, budget=50e-6):
    """Rolling-PPO sellers behind the proportional router. Returns the take."""
    generator = np.random.default_rng(seed)
    bandits = [OracleBandit(start_price=2e-6, start_spread=0.4, pull=False) for _ in range(sellers)]
    take = 0.0
    for _ in range(steps):
        prices = np.array([bandit.propose(generator) for bandit in bandits])
        weights = np.where(prices < budget, 1 / (prices / budget + 0.618) - 0.618, 0)
        shares = weights / max(weights.sum(), 1e-30)
        volume = 1 + 0.05 * generator.normal()
        for bandit, price, share in zip(bandits, prices, shares, strict=True):
            bandit.observe(price, share * volume)
        take += prices @ shares / budget / steps
    return take
