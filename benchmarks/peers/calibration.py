"""The SIR fit in black-it, and Ishigami's indices in SALib. It runs in the peers' own Python, and prints JSON."""

import json
import sys

import numpy as np

TRUTH = np.array([0.3, 0.1])


def sir(theta, steps, seed):
    (beta, gamma), susceptible, infected, rows = theta, 0.99, 0.01, []
    for _ in range(steps):
        caught = beta * susceptible * infected
        susceptible, infected = susceptible - caught, infected + caught - gamma * infected
        rows.append((susceptible, infected, 1 - susceptible - infected))
    return np.array(rows)


def black_it():
    """Halton, random-forest and best-batch samplers, in batches of 8, until the best setting is within 1%."""
    from black_it.calibrator import Calibrator
    from black_it.loss_functions.minkowski import MinkowskiLoss
    from black_it.samplers.best_batch import BestBatchSampler
    from black_it.samplers.halton import HaltonSampler
    from black_it.samplers.random_forest import RandomForestSampler

    def evaluations(seed):
        calibrator = Calibrator(
            samplers=[sampler(batch_size=8) for sampler in (HaltonSampler, RandomForestSampler, BestBatchSampler)],
            real_data=sir(TRUTH, 100, 0),
            model=sir,
            parameters_bounds=[[0.001, 0.001], [1, 1]],
            parameters_precision=[0.001, 0.001],
            ensemble_size=1,
            loss_function=MinkowskiLoss(),
            random_state=seed,
            n_jobs=1,
            verbose=False,
        )
        for _ in range(100):
            settings, _ = calibrator.calibrate(1)
            if abs(settings[0] / TRUTH - 1).max() <= 0.0101:
                break
        return len(settings)

    return {"evaluations": [evaluations(seed) for seed in range(3)]}


def salib():
    from SALib.analyze import sobol as analysis
    from SALib.sample import sobol
    from SALib.test_functions import Ishigami

    problem = {"num_vars": 3, "names": ["x1", "x2", "x3"], "bounds": [[-np.pi, np.pi]] * 3}
    exact, misses = [0.313905, 0.442411, 0, 0.557589, 0.442411, 0.243684], []
    for seed in range(1, 31):
        values = Ishigami.evaluate(sobol.sample(problem, 4096, calc_second_order=False, seed=seed))
        found = analysis.analyze(problem, values, calc_second_order=False, num_resamples=2)
        misses.append(abs(np.append(found["S1"], found["ST"]) - exact).max())
    return {"miss": np.median(misses)}


if __name__ == "__main__":
    print(json.dumps({"black-it": black_it, "salib": salib}[sys.argv[1]]()))
