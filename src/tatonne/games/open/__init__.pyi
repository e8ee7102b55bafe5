from .algebra import Context as Context, OpenGame as OpenGame
from .chances import uniform as uniform
from .checking import Report as Report
from .diagnostics import Diagnostic as Diagnostic
from .experiment import GameCheck as GameCheck
from .model import Game as Game, game as game, markov as markov
from .optics import Future as Future, Ledger as Ledger, Optic as Optic
from .parts import (
    backward as backward,
    branch as branch,
    close as close,
    copy as copy,
    decision as decision,
    discount as discount,
    function as function,
    identity as identity,
    lens as lens,
    nature as nature,
    pay as pay,
)
from .strategies import ByStage as ByStage, Lookup as Lookup
from .tracing import END as END, Play as Play
