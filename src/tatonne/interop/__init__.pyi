from .environments import GymEnv as GymEnv, ParallelEnv as ParallelEnv
from .outsiders import OutsideAgent as OutsideAgent
from .cadcad.world import CadcadWorld as CadcadWorld
