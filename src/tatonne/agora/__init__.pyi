from .building import Build as Build, build as build
from .checking import Finding as Finding, Review as Review, check as check
from .costs import ServingCost as ServingCost, load_costs as load_costs
from .errors import AgoraError as AgoraError
from .flat import (
    WEI_PER_GRT as WEI_PER_GRT,
    agent_accepts as agent_accepts,
    flat_model as flat_model,
    gateway_fee as gateway_fee,
)
from .log_pricing import price_log as price_log
from .model import Charge as Charge, Model as Model, Quote as Quote, cost as cost
from .request import root_fields as root_fields
