from .scripted import scripted_players as scripted_players
from .sitting import Sitting as Sitting
