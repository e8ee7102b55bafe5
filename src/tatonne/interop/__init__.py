"""Meeting other libraries: our worlds as PettingZoo and Gymnasium environments, and cadCAD's models as our worlds."""

from tatonne.core.errors import InputError
from tatonne.core.lazy import exports

_load, __dir__, __all__ = exports(__name__, __file__)


def __getattr__(name: str) -> object:
    try:
        return _load(name)
    except ModuleNotFoundError as error:
        raise InputError(f"tatonne.interop.{name} needs an extra: pip install 'tatonne[rl]'.") from error
