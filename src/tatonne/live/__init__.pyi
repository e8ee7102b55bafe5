from .journal import history_of as history_of, replay as replay
from .ordering import approve as approve, pause as pause, pin as pin, resume as resume
from .program import serve as serve
from .restoring import restore as restore
from .sandbox.trial import try_sandbox as try_sandbox
from .settings import Settings as Settings
from .venues.pruning import prune as prune
from .watch.overview import overview as overview, status as status
