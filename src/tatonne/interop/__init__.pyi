from .environments import GymEnv as GymEnv, ParallelEnv as ParallelEnv
from .outsiders import OutsideAgent as OutsideAgent
