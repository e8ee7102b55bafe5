"""A token treasury that buys back and pays out: price models, controllers, sizing and strategic holders."""

from tatonne.core.lazy import exports

__getattr__, __all__ = exports(
    __name__,
    {
        "autoencoder": "Autoencoder",
        "comparison": "fit_prices",
        "controllers": "Controller IncomeClearing LinearRule Lqr Pid",
        "economy": "Allocation Forecast Pool cambridge_price cambridge_supply",
        "holders": "extraction",
        "garch": "Garch",
        "learnt": "Dqn FittedValues PolicyIteration Ppo QLearning ValueIteration",
        "nig": "NormalInverseGaussian",
        "objective": "Limits Weights",
        "planning": "Ilqr Mpc",
        "preferences": "Cara Crra Preference",
        "prices": "read_prices",
        "publishing": "load_policy publish",
        "rollouts": "monte_carlo",
        "samplers": "Laplace Normal Sampler",
        "sizing": "TreasurySizing",
        "stackelberg": "TreasuryGame",
        "study": "TreasuryStudy",
        "world": "Treasury View",
    },
)
