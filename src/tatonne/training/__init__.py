"""Training the learners in any world and freezing them; two levels of learning; and best responses."""

from tatonne.core.lazy import exports

__getattr__, __dir__, __all__ = exports(__name__, __file__)
