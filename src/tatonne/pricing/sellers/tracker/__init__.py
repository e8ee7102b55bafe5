"""The demand tracker: a Bayesian filter follows the nearest peak of profit, and a scout looks for better ones."""
