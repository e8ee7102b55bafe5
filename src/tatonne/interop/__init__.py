"""Worlds as PettingZoo and Gymnasium environments, for other people's agents."""

from tatonne.core.errors import InputError

try:
    from tatonne.interop.environments import GymEnv, ParallelEnv
except ImportError as error:
    raise InputError("tatonne.interop needs an extra: pip install 'tatonne[rl]'.") from error

__all__ = ["GymEnv", "ParallelEnv"]
