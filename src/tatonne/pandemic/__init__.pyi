from .ensemble import Ensemble as Ensemble, Fitted as Fitted, load as load
from .fitting import fit_pandemic as fit_pandemic
from .hindcasts import hindcast as hindcast
from .model import Country as Country, Fit as Fit, Rules as Rules, Values as Values
from .policies import Policy as Policy, Stringency as Stringency, Subsidy as Subsidy
from .published import Published as Published
from .records import Records as Records, read_records as read_records
from .rollouts import best_plans as best_plans, replay as replay, score_plans as score_plans
from .study import PandemicStudy as PandemicStudy
from .synthetic import Synthetic as Synthetic, write_tables as write_tables
from .training import train as train
from .world import Pandemic as Pandemic
