"""Models written for cadCAD or radCAD, run as worlds. Neither library is needed."""
