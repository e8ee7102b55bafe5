"""Learning algorithms that several domains share: PPO, DQN, Q-learning and evolution strategies."""
