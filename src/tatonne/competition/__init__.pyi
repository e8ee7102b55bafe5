from .airline.decomposition import Decomposition as Decomposition
from .airline.exact import Exact as Exact
from .airline.experiment import AirlinePricing as AirlinePricing
from .airline.fitting import fit_demand as fit_demand
from .airline.network import Network as Network, flight as flight, itinerary as itinerary, market as market
from .airline.reading import read_network as read_network
from .airline.stage import as_game as as_game
from .collusion.audit import audit as audit, cross_play as cross_play
from .collusion.experiment import Collusion as Collusion, CollusionAudit as CollusionAudit
from .collusion.learning import QPricing as QPricing
from .collusion.oligopoly import Oligopoly as Oligopoly
