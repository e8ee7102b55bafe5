"""The demand model: a pricer for people, whose demand is smooth, follows the clock, and may answer a price late."""
