from . import (
    agora as agora,
    competition as competition,
    control as control,
    games as games,
    interop as interop,
    learners as learners,
    live as live,
    pandemic as pandemic,
    panels as panels,
    play as play,
    pricing as pricing,
    screening as screening,
    tax as tax,
    treasury as treasury,
)
from .api import init as init, run as run, save as save
from .core.checks import Check as Check
from .core.contracts import (
    Agent as Agent,
    Continuous as Continuous,
    Discrete as Discrete,
    Experience as Experience,
    Outcome as Outcome,
    Role as Role,
    Totals as Totals,
    World as World,
)
from .core.errors import InputError as InputError
from .core.folders import load as load
from .core.plan import Group as Group, Record as Record, Training as Training
from .core.result import Result as Result
from .engine.conformance import check_agent as check_agent, check_world as check_world
from .learners.trained import Policy as Policy
from .pricing.estimation.backtest import backtest as backtest
from .pricing.estimation.starting import catalogue_from as catalogue_from, pricer_from as pricer_from
from .pricing.service.catalogue import Catalogue as Catalogue
from .pricing.service.pricer import Pricer as Pricer
from .report.page import write_report as write_report
from .scenario.bundled import scenarios as scenarios
from .study.designing import design as design
from .study.stressing import stress as stress
from .study.sweeping import sweep as sweep
from .reference.describing import describe as describe
from .reference.schema import scenario_schema as scenario_schema
from .study.sensitivity import sensitivity as sensitivity
from .study.calibration.calibrating import calibrate as calibrate
