from . import (
    checkpoints as checkpoints,
    dqn as dqn,
    evolution as evolution,
    policies as policies,
    ppo as ppo,
    q_learning as q_learning,
    tasks as tasks,
)
from .bandit import Bandit as Bandit
from .dqn import DQN as DQN
from .neuroevolution import Evolution as Evolution
from .ppo import PPO as PPO
from .q_learning import QLearning as QLearning
from .trained import Policy as Policy
