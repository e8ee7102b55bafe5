"""The benchmark treasury, against figures from do-mpc, radCAD and global numerical search."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tatonne
from tatonne import InputError, control
from tatonne.core.params import Numbers
from tatonne.treasury import Ilqr, IncomeClearing, Lqr, Mpc, Pid, Sampler, Treasury, TreasuryGame, monte_carlo, planning

STARTS = {"base": Treasury(), "low": Treasury(tokens=15), "slump": Treasury(supply=115, dollars=1, tokens=45)}
ROBUST = (1, 0.9, 1.1)
with jax.enable_x64(True):
    PROBLEM = planning.problem(Treasury())


def cost(world, controller):
    return monte_carlo(world, controller, 36, 1)["cost"][0]


@pytest.mark.parametrize(
    ("start", "scenarios", "first", "planned", "closed"),
    [
        ("base", (1,), (0.659334, 3.352414, 0.008763), 55.105134, 134.031645),
        ("base", ROBUST, (0.549117, 3.462352, 0.007905), 75.555853, 135.720911),
        ("low", (1,), (0.662543, 3.349205, 0.008784), 71.654639, 795.791650),
        ("low", ROBUST, (0.560866, 3.450658, 0.008007), 159.513997, 796.515125),
        ("slump", (1,), (2.815410, 0.595915, 0), 71.870766, 150.786882),
        ("slump", ROBUST, (2.235569, 0.072373, 0), 99.689203, 156.063093),
    ],
)
def test_mpc(start, scenarios, first, planned, closed):
    world, mpc = STARTS[start], control.MPC(PROBLEM, 20)
    with jax.enable_x64(True):
        books, rows = np.array(world.opening()), planning.outlook(world, np.arange(21), np.array(scenarios, float))
    np.testing.assert_allclose(mpc.act(books, scenarios=np.swapaxes(rows, 0, 1)), first, atol=1e-5)
    assert mpc.planned.cost == pytest.approx(planned, abs=1e-5)
    assert cost(world, Mpc(scenarios=scenarios)) == pytest.approx(closed, abs=1e-5)


@pytest.mark.parametrize(
    ("start", "clearing", "gains", "pid"),
    [
        ("base", 3546.706, (0, 4, 39), 159.428),
        ("low", 3546.706, (6, 0, 16), 920.212),
        ("slump", 872.686, (17, 0, 29), 216.468),
    ],
)
def test_simple_rules(start, clearing, gains, pid):
    assert cost(STARTS[start], IncomeClearing()) == pytest.approx(clearing, abs=1e-3)
    rule = Pid(**dict(zip(("proportional", "integral", "derivative"), gains, strict=True)))
    assert cost(STARTS[start], rule) == pytest.approx(pid, abs=1e-3)


def test_one_long_plan_is_the_floor():
    assert cost(Treasury(), Ilqr()) == pytest.approx(118.011820, abs=1e-5)


def test_the_regulator_comes_from_the_worlds_own_dynamics():
    np.testing.assert_allclose(Lqr().fitted(Treasury(), 36).gain[0], [-0.140788, -0.076980, -0.281577], atol=1e-6)


def test_an_infeasible_plan_is_an_error():
    with pytest.raises(InputError, match="no feasible plan"):
        cost(Treasury(supply=1e5), Mpc())


def test_mpc_survives_wild_demand():
    wild = Treasury(shocks={"kind": "normal", "scale": 0.25})
    assert monte_carlo(wild, Mpc(), 36, 10)["exhausted"].mean() > 0.5


class Replay(Sampler):
    returns: Numbers

    def start(self):
        return 0

    def draw(self, key, state):
        return state + 1, jnp.asarray(self.returns)[state]


def test_monte_carlo_agrees_with_radcad():
    draws = 0.02 * np.random.default_rng(0).standard_normal((360, 200)) - 0.0002
    worlds = (Treasury(demand=100, target=1, shocks=Replay(returns=path)) for path in draws.T)
    prices = [monte_carlo(world, Pid(proportional=20), 360, 1)["price_end"][0] for world in worlds]
    assert np.mean(prices) == pytest.approx(1.0140806653, abs=1e-9)


@pytest.mark.parametrize(
    ("discount", "demand", "target", "expected"),
    [
        (0.97, 102, 1.01, (1.47, 0, 2.53, 1.030928, 0.999774)),
        (0.99, 110, 1.05, (2.490451, 0.077611, 1.433608, 1.088496, 2.532001)),
    ],
)
def test_one_step_game(discount, demand, target, expected):
    game = TreasuryGame(treasury=Treasury(demand=[100, demand], target=[1, target]), discount=discount)
    found = tatonne.run(game, steps=1).metrics
    names = ("payout", "premium", "sold", "next_price", "cost")
    assert [found[name].value for name in names] == pytest.approx(expected, abs=2e-6)
