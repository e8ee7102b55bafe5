"""The models of `cadcad_models.py` in cadCAD and radCAD. It runs in the peers' own Python, and prints JSON."""

import copy
import json
import random
import sys
import time

import numpy as np
from cadcad_models import MODELS, SIR

STEPS, SEED = 12, 0


def in_cadcad(model, steps, subset):
    from cadCAD.configuration import Experiment
    from cadCAD.configuration.utils import config_sim
    from cadCAD.engine import ExecutionContext, ExecutionMode, Executor

    model, experiment = copy.deepcopy(model), Experiment()
    blocks = model.pop("state_update_blocks")
    experiment.append_model(
        sim_configs=config_sim({"N": 2, "T": range(steps), "M": model.pop("params")}),
        partial_state_update_blocks=list(blocks.values()) if isinstance(blocks, dict) else blocks,
        **model,
    )
    random.seed(SEED)
    np.random.seed(SEED)
    first_run = experiment.configs[2 * subset]
    return Executor(ExecutionContext(ExecutionMode().single_mode), [first_run]).execute()[0]


def rows():
    """Every model's first run of every subset."""
    subsets = {name: max(map(len, model["params"].values())) for name, model in MODELS.items()}
    return {name: [in_cadcad(MODELS[name], STEPS, n) for n in range(count)] for name, count in subsets.items()}


def rates():
    """Steps a CPU-second, the best of three; radCAD with copying off and substeps dropped."""
    from radcad import Backend, Engine, Model, Simulation

    def radcad():
        simulation = Simulation(Model(**SIR), timesteps=10_000, runs=10)
        simulation.engine = Engine(backend=Backend.SINGLE_PROCESS, deepcopy=False, drop_substeps=True)
        simulation.run()

    def seconds(work):
        began = time.process_time()
        work()
        return time.process_time() - began

    works = {"radCAD": radcad, "cadCAD": lambda: [in_cadcad(SIR, 10_000, 0) for _ in range(10)]}
    return {name: 100_000 / min(seconds(work) for _ in range(3)) for name, work in works.items()}


if __name__ == "__main__":
    print(json.dumps({"rows": rows, "rates": rates}[sys.argv[1]]()))
