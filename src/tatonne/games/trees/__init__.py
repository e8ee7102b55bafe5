"""Game trees solved as trees, at a cost that follows their nodes and not their strategies."""
