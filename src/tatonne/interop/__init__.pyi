from .environments import GymEnv as GymEnv, ParallelEnv as ParallelEnv
