from .one_step import OneStepEconomy as OneStepEconomy
from .planners import (
    Evolution as Evolution,
    FixedRates as FixedRates,
    FreeMarket as FreeMarket,
    Planner as Planner,
    Saez as Saez,
    UsFederal as UsFederal,
)
from .ppo_planner import PpoPlanner as PpoPlanner
from .saez import saez_rates as saez_rates
from .study import TaxStudy as TaxStudy
from .training import Trainer as Trainer, Training as Training
from .workers import Workers as Workers
from .world.batch import Episodes as Episodes
from .world.economy import Economy as Economy
from .world.maps import Drawn as Drawn, Quadrant as Quadrant, Split as Split
