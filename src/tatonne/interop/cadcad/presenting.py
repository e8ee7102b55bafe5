"""A model's report. Nothing is known of its variables but their names, so the labels and the answer come from those."""

from dataclasses import replace

from tatonne.core.answers import MOST_METRICS
from tatonne.core.numbers import capitalised, counted
from tatonne.core.panels import Metric
from tatonne.core.result import Result

_SUMMARIES = {
    "_end": ("final", "after the last step"),
    "_min": ("lowest", "at its lowest in a run"),
    "_max": ("highest", "at its highest in a run"),
    "": ("mean", "on average over a run's steps"),
}
"""By the ending of a metric's name, the word for its label and the words for its meaning."""


def explained(result: Result) -> Result:
    """The result with a label for each metric, and an answer that says where the first signals went."""
    names = set(result.metric_names)
    signals = [name for name in result.metric_names if names.issuperset(name + ending for ending in _SUMMARIES)]
    meanings = {}
    for ending, (word, when) in _SUMMARIES.items():  # means come last, since a variable may be called `price_max`
        for signal in signals:
            meanings[signal + ending] = Metric(
                label=f"{word} {_in_words(signal)}", meaning=f"The model's {signal} {when}."
            )
    result = replace(result, meanings=meanings)
    return result.answered(_answer(result, signals))


def _in_words(signal: str) -> str:
    return signal.replace("_", " ").strip()


def _answer(result: Result, signals: list[str]) -> str:
    """Signals that move are spoken of before those that stay as they are."""
    sentences, steady = [], []
    runs = len(result.tables["metrics"])
    for signal in signals:
        name, end = capitalised(_in_words(signal)), result.quote(f"{signal}_end", interval=True)
        lowest, highest = result.quote(f"{signal}_min"), result.quote(f"{signal}_max")
        if {f"{signal}_min", f"{signal}_max", f"{signal}_end"}.intersection(signals):
            continue  # a variable of the model's own has taken the name of its summary
        if "undefined" in (lowest, highest):
            sentences.append(f"{name} ends at {end}, and is not a finite number at every step.")
        elif lowest == highest:
            steady.append(f"{name} stays at about {end}.")
        else:
            where = " in an average run" if runs > 1 else ""
            sentences.append(f"{name} ends at {end}, and ranges from {lowest} to {highest}{where}.")
        if len(sentences) == MOST_METRICS:
            break
    series = result.tables.get("series")
    length = "" if series is None else f" of {counted(max(series['step'].unique()), 'step')}"
    return " ".join([f"The model made {counted(runs, 'run')}{length}.", *[*sentences, *steady][:MOST_METRICS]])
