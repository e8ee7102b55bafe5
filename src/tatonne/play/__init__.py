"""People take seats beside the learners: any stepped world as an experiment in the browser."""

from tatonne.core.lazy import exports

__getattr__, __dir__, __all__ = exports(__name__, __file__)
