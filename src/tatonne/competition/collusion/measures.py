"""What a collusion audit measures, and what it concludes."""

from tatonne.competition.collusion.oligopoly import Oligopoly
from tatonne.core.numbers import FRACTION, spoken
from tatonne.core.panels import Metric
from tatonne.core.result import Result

AUDIT = {
    "profit_gain": Metric(
        label="profit gain over competition",
        meaning="Profit on the final cycle, from one-shot Nash (0) to the cartel (1)",
        better="lower",
        for_whom="buyers",
    ),
    "price": Metric(label="mean price", meaning="The mean price on that cycle", better="lower", for_whom="buyers"),
    "cycle_length": Metric(label="cycle length", meaning="How long play takes to repeat", unit="periods"),
    "rival_cut": Metric(
        label="rivals' answer to a cut", meaning="How far rivals cut their price after a forced cut", unit="fraction"
    ),
    "punishment_periods": Metric(
        label="length of punishment", meaning="Time off the cycle after a forced cut, up to 15", unit="periods"
    ),
    "cut_unprofitable": Metric(
        label="share of price cuts that do not pay",
        meaning="Forced cuts after which the firm's discounted profit is no higher",
        unit="fraction",
    ),
    "one_step_equilibrium": Metric(
        label="share of runs in a one-step equilibrium",
        meaning="No firm gains by deviating for one period on the cycle",
        unit="fraction",
    ),
    "nash_equilibrium": Metric(
        label="share of runs in a Nash equilibrium",
        meaning="No firm gains by a full best response from the cycle",
        unit="fraction",
    ),
    "best_response_gain": Metric(
        label="gain from a best response",
        meaning="What a full best response adds to discounted profit",
        unit="fraction",
    ),
    "any_start_gain": Metric(
        label="profit gain from any start", meaning="The long-run profit gain, averaged over all first prices"
    ),
    "random_gain": Metric(label="profit gain of random prices", meaning="A control: every firm prices at random"),
}
CROSS_PLAY = {
    "cross_play_gain": Metric(
        label="profit gain with unseen rivals",
        meaning="The long-run profit gain with rivals from another run, when no policy changes",
    )
}
TRAINING = {
    "periods": Metric(label="length of learning", meaning="How long learning ran", unit="periods"),
    "converged": Metric(
        label="share of runs that converged",
        meaning="Learning stopped because policies stopped changing",
        unit="fraction",
    ),
}


def answer(result: Result, market: Oligopoly) -> str:
    """How high the firms keep prices, whether a cut would pay, and whether that carries over to strangers."""

    def percent(metric: str) -> str:
        return spoken(result.samples(metric).mean(), FRACTION)

    nash, cartel = spoken(market.nash_prices.mean()), spoken(market.cartel_prices.mean())
    sentences = [
        f"The firms settle at a mean price of {result.quote('price')}, where competition gives {nash} and a cartel "
        f"{cartel}. They earn {percent('profit_gain')} of what a cartel would add to competitive profit.",
        f"A firm that cuts to its best one-period price gains nothing in {percent('cut_unprofitable')} of cases.",
    ]
    if "cross_play_gain" in result.metric_names:
        sentences.append(
            f"With rivals from another run, the firms earn {percent('cross_play_gain')} of the cartel's gain."
        )
    return " ".join(sentences)
