"""Live pricing: a daemon that posts prices at a venue, measures what they sell, and learns."""

from tatonne.core.lazy import exports

__getattr__, __all__ = exports(
    __name__,
    {
        "journal": "history_of replay",
        "ordering": "approve pause pin resume",
        "program": "serve",
        "restoring": "restore",
        "sandbox.trial": "try_sandbox",
        "settings": "Settings",
        "venues.pruning": "prune",
        "watch.overview": "overview status",
    },
)
