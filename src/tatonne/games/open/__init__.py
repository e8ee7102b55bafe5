"""Compositional games: one model to check, solve and learn in. Write it as a function, or wire it from parts."""

from tatonne.core.lazy import exports

__getattr__, __all__ = exports(
    __name__,
    {
        "algebra": "Context OpenGame",
        "chances": "uniform",
        "checking": "Report",
        "diagnostics": "Diagnostic",
        "experiment": "GameCheck",
        "model": "Game game markov",
        "optics": "Future Ledger Optic",
        "parts": "backward branch close copy decision discount function identity lens nature pay",
        "strategies": "ByStage Lookup",
        "tracing": "END Play",
    },
)
