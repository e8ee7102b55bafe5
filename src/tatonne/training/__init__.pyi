from .running import trained as trained
