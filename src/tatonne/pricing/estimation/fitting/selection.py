"""Which of the candidate terms a sample needs.

A term's columns are kept if it predicts sales, or if it predicts the price: leaving out something that moves with the
price biases its effect even when sales alone hardly show it. This is double selection (Belloni, Chernozhukov and
Hansen 2014), with information criteria in place of the lasso.
"""

from collections.abc import Sequence

import numpy as np

from tatonne.pricing.estimation.fitting.regression import Regression
from tatonne.pricing.estimation.fitting.terms import Term

_COST_OF_A_COLUMN = 3.0
"""In deviance. Between Akaike's 2 and Schwarz's log n: a needless control costs less than a missing one."""
_COST_OF_A_SLOPE = 8.0
"""For another price's effect, or a promotion's on this price's. Each changes the advice, so it must be clear."""
_MOST_PERSISTENCE = 0.9
"""Caps the cost of a column at 19 times Schwarz's, so that a control can still be kept for a sticky price."""
_SALES, _PRICE = 0, 1
"""Places in the Gram matrix. The price's other columns follow, and then the terms'."""
_LARGEST_RESIDUAL = 20
"""Relative to the mean. One stray sale where none was expected must not choose the terms."""


def generous(terms: Sequence[Term]) -> list[Term]:
    """A generous first model: each term as far as it might be needed to guard against bias."""
    return [term.cut(term.guard) for term in terms]


def select(terms: Sequence[Term], prices: np.ndarray, penalty: np.ndarray, first: Regression) -> list[Term]:
    """The terms to keep, each cut to the columns that it needs.

    Args:
        terms: The candidates.
        prices: The price's own columns, of which the first is its logarithm.
        penalty: The ridge penalty on each of those.
        first: A fit with the generous terms, around which all others are approximated.
    """
    models = _NestedModels(terms, prices, penalty, first)
    price_places = _PRICE + np.arange(len(prices))
    # A price that stays put for many rows has few movements of its own, and anything seems to predict them.
    free_price = first.unexplained(prices[0], by=slice(len(prices), None))
    persistence = np.clip(free_price[1:] @ free_price[:-1] / max(free_price @ free_price, 1e-300), 0, _MOST_PERSISTENCE)
    cost_for_price = max(np.log(len(free_price)), 2.0) * (1 + persistence) / (1 - persistence)

    for_sales, for_price = [term.guard for term in terms], [term.guard for term in terms]
    # Cycles go first, so that the trend's short waves are not spent on them.
    for i in sorted(range(len(terms)), key=lambda i: terms[i].kind == "trend"):
        term = terms[i]
        cost = _COST_OF_A_SLOPE if term.kind in ("rival", "interaction") else _COST_OF_A_COLUMN
        for_sales[i] = models.best_size(i, _SALES, price_places, for_sales, cost, most=len(term.columns))
        if term.guard:
            for_price[i] = models.best_size(i, _PRICE, price_places[:0], for_price, cost_for_price, most=term.guard)
        # What a criterion leaves out of a trend is small, but it lies just where slow-moving prices do.
        if term.kind == "trend" and for_sales[i] and for_price[i]:
            for_sales[i] = next((size for size in term.sizes_allowed if size > for_sales[i]), for_sales[i])
    sizes = np.maximum(for_sales, for_price)
    return [term.cut(size) for term, size in zip(terms, sizes, strict=True) if size]


class _NestedModels:
    """Every regression among the candidates, from one Gram matrix."""

    def __init__(self, terms: Sequence[Term], prices: np.ndarray, penalty: np.ndarray, first: Regression) -> None:
        response = np.log(first.mean) - first.counts.offset + np.minimum(first.residuals, _LARGEST_RESIDUAL)
        columns = np.vstack([response, prices, *(term.columns for term in terms)])
        columns = first.counts.within(columns, first.weights)
        columns *= np.sqrt(first.weights)
        self._gram = columns @ columns.T
        diagonal = np.full(len(columns), 1e-9 * first.weights.sum())
        diagonal[_PRICE : _PRICE + len(prices)] += penalty
        self._gram += np.diag(diagonal)
        self._terms = terms
        self._starts = _PRICE + len(prices) + np.cumsum([0, *(len(term.columns) for term in terms)])
        self._free = len(response) - len(first.counts.starts)

    def best_size(self, term: int, target: int, given: np.ndarray, sizes: list[int], cost: float, most: int) -> int:
        """The size of one term that best predicts the target, beside the given columns and the other terms' sizes."""
        others = [self._starts[i] + np.arange(size) for i, size in enumerate(sizes) if i != term]
        beside = np.concatenate([given, *others])
        used = np.concatenate([beside, self._starts[term] + np.arange(max(most, 1)), [target]])
        sizes_allowed = np.array([size for size in self._terms[term].sizes_allowed if size <= most])
        # A Cholesky factor's last row holds what each column in turn takes from the target.
        taken = np.linalg.cholesky(self._gram[used][:, used])[-1] ** 2
        squares = np.cumsum(taken[::-1])[::-1][len(beside) + sizes_allowed]
        spare = np.maximum(self._free - min(len(beside), self._free // 2) - sizes_allowed, 1)
        return int(sizes_allowed[(np.log(squares) + cost * sizes_allowed / spare).argmin()])
