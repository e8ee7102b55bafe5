"""The order in which each group meets the treatments."""

import numpy as np


def balanced_orders(treatments: int, groups: int, seed: int) -> list[list[int]]:
    """Rows of a Williams square, dealt to the groups at random.

    In each full block of rows, every treatment comes equally often in every position, and equally often straight after
    every other (Williams, 1949). A block has one row for each treatment, and two where their number is odd. Positions
    are already balanced after each half of such a block.

    Example:
        >>> from tatonne.play.orders import balanced_orders
        >>> sorted(balanced_orders(2, 2, seed=0))
        [[0, 1], [1, 0]]
    """
    random, places = np.random.default_rng(seed), np.arange(treatments)
    first_row = np.where(places % 2, (places + 1) // 2, -(places // 2))  # 0, 1, -1, 2, -2, ...
    orders: list[list[int]] = []
    while len(orders) < groups:
        square = random.permutation(treatments)[(first_row + places[:, None]) % treatments]
        for half in (square, square[:, ::-1]) if treatments % 2 else (square,):
            orders += random.permutation(half).tolist()
    return orders[:groups]
