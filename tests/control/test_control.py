from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.optimize import minimize

from tatonne import InputError, control

A, B = [[1, 0, 2], [0, 1, 0], [-0.01, 0, -0.02]], [[-1, 1, 2], [-1, 0, 0], [0.01, -0.01, -0.02]]
CONTROL_COST = np.diag([1, 1, 100])
PENDULUM = control.Problem(
    dynamics=lambda x, u, row: x + 0.2 * jnp.stack([x[1], jnp.sin(x[0]) + u[0] + row]),
    stage_cost=lambda x, u, row: (x**2).sum() + 0.1 * u[0] ** 2,
    final_cost=lambda x, row: 5 * (x**2).sum(),
    controls=1,
    control_low=-1.5,
    control_high=1.5,
    state_low=np.array([-np.inf, -0.4]),
)


def test_lqr_reference_values():
    found = control.lqr(A, B, np.diag([0, 0.01, 1000]), CONTROL_COST)
    gain = [[-0.140788, -0.076980, -0.281577], [0.196977, -0.056188, 0.393953], [0.003940, -0.001124, 0.007879]]
    np.testing.assert_allclose(found.gain, gain, atol=1e-6)
    np.testing.assert_allclose(found.poles, [0.931826, 0.632463, 0], atol=1e-6)
    deviation = np.array([5, 0, 100 / 105 - 1])
    assert deviation @ found.cost_to_go @ deviation == pytest.approx(7.006181, abs=1e-6)


@pytest.mark.parametrize("weights", [[0, 0, 0, 1000], [0, 0.01, 0.01, 1000]])
def test_a_conserved_sum_cannot_be_stabilised(weights):
    a = [[1, 0, 0, 2], [0, 1, 0, 0], [0, 0, 1, -2], [-0.01, 0, 0, -0.02]]
    with pytest.raises(InputError, match=r"cannot be stabilised.*\[0, 2\]"):
        control.lqr(a, [B[0], B[1], [1, -1, -2], B[2]], np.diag(weights), CONTROL_COST)


@pytest.mark.parametrize(
    ("matrices", "cause"), [((1, 1, 0, 1), "no cost"), ((1, 1, 1, 0), "definite"), ((A, B, 1, 1), "3 rows")]
)
def test_lqr_refuses(matrices, cause):
    with pytest.raises(InputError, match=cause):
        control.lqr(*matrices)


def test_rai_reference_steps():
    rai, updates = control.RaiController(), [None]
    for index, error in enumerate([0.03, 0.03, -0.01]):
        updates.append(rai.step(updates[-1], 21_600 * index, 3.0, 3.0 - error))
    np.testing.assert_allclose([u.integral for u in updates[1:]], [0, 648, 859.970305], atol=1e-6)
    np.testing.assert_allclose([u.output for u in updates[1:]], [2.25e-9, 2.265552e-9, -7.293607e-10], rtol=1e-6)
    assert updates[1].rate ** (365 * 86_400) == pytest.approx(1.07353, abs=1e-5)
    assert rai.replace(noise_barrier=0.99).step(None, 0, 3, 2.97).rate == 1
    assert rai.replace(scaled=True).step(None, 0, 3, 2.97).error == pytest.approx(0.01)
    with pytest.raises(InputError, match="Wait"):
        rai.step(updates[-1], 43_201, 3, 3)


def tank(pid):
    def step(carry, _):
        memory, inflow = pid.step(carry[0], 10 - carry[1], -1, 1)
        return (memory, carry[1] + inflow - 0.3), carry[1]

    return jax.lax.scan(step, (pid.start(), jnp.zeros(())), length=60)[1]


def test_anti_windup_stops_the_overshoot():
    pid = control.PID(proportional=0.8, integral=0.2)
    assert tank(pid).max() < 10.5 < 15 < tank(pid.replace(anti_windup=False)).max()


def test_tuning_finds_the_deadbeat_gain():
    def cost(pid):
        return (1 - 0.25 * pid.step(pid.start(), 1.0)[1]) ** 2

    assert control.tune_pid(cost, {"proportional": (0, 10)}).proportional == pytest.approx(4, abs=1e-3)


def test_constrained_ilqr_agrees_with_slsqp():
    def states(controls):
        path = [np.array([1.0, 0])]
        for u in controls:
            path.append(path[-1] + 0.2 * np.array([path[-1][1], np.sin(path[-1][0]) + u]))
        return np.array(path)

    def cost(u):
        return (states(u) ** 2).sum() + 4 * (states(u)[-1] ** 2).sum() + 0.1 * (u**2).sum()

    limit = {"type": "ineq", "fun": lambda u: states(u)[1:, 1] + 0.4}
    peer = minimize(cost, np.full(12, -1), bounds=[(-1.5, 1.5)] * 12, constraints=limit, tol=1e-12)
    found = control.plan(PENDULUM, [1, 0], 12)
    assert found.cost == pytest.approx(peer.fun, abs=1e-6)
    assert (found.states[:, 1].min(), found.controls.min()) == pytest.approx((-0.4, -1.5), abs=1e-7)


def test_a_failed_plan_is_an_error():
    with pytest.raises(InputError, match="no feasible plan"):
        control.plan(PENDULUM, [0, -2], 12)
    with pytest.raises(InputError, match="did not converge"):
        control.plan(PENDULUM, [np.nan, 0], 12)
    with pytest.raises(InputError, match="13 are needed"):
        control.plan(PENDULUM, [1, 0], 12, np.zeros(12))


def test_the_closed_loop_starts_as_the_plan_does_and_settles():
    loops = control.MPC(PENDULUM, 12).run([[1, 0], [-0.5, 0]], 40)
    np.testing.assert_allclose(loops.controls[0, 0], control.plan(PENDULUM, [1, 0], 12).controls[0], atol=1e-6)
    assert np.abs(loops.states[:, -1]).max() < 0.01
    with pytest.raises(InputError, match="at step 0"):
        control.MPC(PENDULUM, 12).run([0, -2], 40)


def test_value_and_policy_iteration_agree_with_a_linear_programme():
    from scipy.optimize import linprog

    random = np.random.default_rng(0)
    moves, rewards = random.dirichlet(np.full(8, 0.2), (8, 3)), random.normal(size=(8, 3))
    rows = (0.95 * moves - np.eye(8)[:, None]).reshape(-1, 8)
    values = linprog(np.ones(8), rows, -rewards.ravel(), bounds=(None, None)).x
    for solve in (control.value_iteration, control.policy_iteration):
        np.testing.assert_allclose(solve(moves, rewards, 0.95).values, values, atol=1e-7)
        with pytest.raises(InputError, match="add up to 1"):
            solve(2 * moves, rewards, 0.95)


@pytest.mark.parametrize("solve", [control.value_iteration, control.policy_iteration])
def test_a_discount_of_one_gives_the_total_until_the_end(solve):
    # From state 0, a coin that ends with chance 1/4 costs 1 a toss, or 4 in all. A sure way by state 1 costs 3 + 2.
    moves = np.array([[[0.75, 0, 0.25], [0, 1, 0]], [[0, 0, 1], [0, 0, 0]], [[0, 0, 1], [0, 0, 1]]])
    rewards = np.array([[-1, -3], [-2, -np.inf], [0, 0]])
    solved = solve(moves, rewards, 1)
    assert solved.policy[:2].tolist() == [0, 0]
    np.testing.assert_allclose(solved.values, [-4, -2, 0], atol=1e-12)

    rewards[2, 0] = 1
    with pytest.raises(InputError, match="from state 0 the MDP never ends"):
        solve(moves, rewards, 1)


def test_bounds_and_one_control_may_be_plain_lists():
    bounds = {"control_low": [-1.5], "control_high": (1.5,), "state_low": [-np.inf, -0.4], "state_scale": [1, 1]}
    found = control.plan(replace(PENDULUM, **bounds), [1, 0], horizon=12)
    assert found.states[:, 1].min() == pytest.approx(-0.4)
    cart = [[1, 1], [0, 1]]
    assert (control.lqr(cart, [0, 1], np.eye(2), 1).gain == control.lqr(cart, [[0], [1]], np.eye(2), 1).gain).all()


@pytest.mark.parametrize("unit", [1e-5, 1e5])
def test_fitted_value_iteration_works_in_any_units(unit):
    x, u = np.random.default_rng(0).uniform(-1, 1, (2, 300))
    form = control.fitted_value_iteration(unit * x, u, -(x**2) - u**2, unit * (x + u), np.linspace(-2, 2, 401), 0.9)
    assert unit * form[1, 2] / form[2, 2] == pytest.approx(control.lqr(0.9**0.5, 0.9**0.5, 1, 1).gain[0, 0], abs=1e-3)


def test_fitted_value_iteration_recovers_the_discounted_regulator():
    x, u = np.random.default_rng(0).uniform(-1, 1, (2, 300))
    form = control.fitted_value_iteration(x, u, -(x**2) - u**2, x + u, np.linspace(-2, 2, 401), 0.9)
    assert form[1, 2] / form[2, 2] == pytest.approx(control.lqr(0.9**0.5, 0.9**0.5, 1, 1).gain[0, 0], abs=1e-3)
