"""Q-learning in a repeated logit oligopoly, and tests of what pricing policies have learnt."""
