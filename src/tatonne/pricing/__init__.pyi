from .demand import (
    Cliff as Cliff,
    Demand as Demand,
    Linear as Linear,
    Logit as Logit,
    Sigmoid as Sigmoid,
    Tiers as Tiers,
)
from .market.memory import Memory as Memory
from .market.noise import Bursty as Bursty, Gaussian as Gaussian, Noise as Noise, Poisson as Poisson
from .market.recorded import Listed as Listed, Table as Table
from .market.schedules import (
    Absent as Absent,
    Constant as Constant,
    Cyclic as Cyclic,
    Random as Random,
    Schedule as Schedule,
    Stepped as Stepped,
)
from .market.segments import Buyers as Buyers, Product as Product
from .market.world import QueryMarket as QueryMarket
from .routers.choosing import Choice as Choice, Separate as Separate
from .routers.gateway_2022 import Gateway2022 as Gateway2022
from .routers.gateway_2026 import Gateway2026 as Gateway2026
from .routers.splitting import (
    BestValue as BestValue,
    Cheapest as Cheapest,
    InversePrice as InversePrice,
    Offers as Offers,
    Prop as Prop,
    Router as Router,
    Routing as Routing,
    SplitRouter as SplitRouter,
)
from .sellers.bandit import GaussianBandit as GaussianBandit
from .sellers.fixed import FixedLogNormal as FixedLogNormal, FixedPrice as FixedPrice
from .sellers.follower import Follower as Follower
from .sellers.grid import DiscountedUCB as DiscountedUCB, Thompson as Thompson
from .sellers.model.agent import DemandModel as DemandModel
from .sellers.model.catalogue import CatalogueModel as CatalogueModel
from .sellers.switchback import Switchback as Switchback
from .sellers.tracker.agent import DemandTracker as DemandTracker
from .sellers.undercutter import Undercutter as Undercutter
from .service.proof import Gain as Gain
from .trade import Seller as Seller, Supply as Supply, Window as Window
