"""pyfixest. It runs in the peers' own Python, and prints the CPU seconds, peak memory and slopes of one fit."""

import json
import resource
import sys
import time
import warnings

import numpy as np
import pandas as pd
import pyfixest

SLOPES = {"one": "log_price", "each": "i(sku, log_price)"}


def fit(path, slopes):
    table = pd.read_csv(path)
    table["log_price"] = np.log(table["price"])
    for name in ("sku", "date"):
        table[name] = pd.factorize(table[name])[0]

    def fepois(rows):
        formula = f"units ~ {SLOPES[slopes]} + promo | sku + date"
        return pyfixest.fepois(formula, rows, vcov={"CRV1": "sku" if slopes == "one" else "date"}, lean=True)

    fepois(table[table["sku"] < 5])  # so that compiling is not timed
    spent = []
    for _ in range(3 if slopes == "one" else 1):
        began = time.process_time()
        found = fepois(table)
        spent.append(time.process_time() - began)
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return min(spent), peak_mb, found.coef().iloc[0], found.se().iloc[0]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps(fit(*sys.argv[1:])))
