import numpy as np
import polars as pl
import pytest
from pytest import approx

import tatonne
from tatonne import InputError
from tatonne.competition import Decomposition, Exact, as_game, fit_demand, flight, itinerary, market, read_network
from tests.competition.duopoly import duopoly, numpy_equilibrium, one_route

TABLE = {
    (4, 1): [199.159858, 175.991294, 179.291548, 171.328610, 174.554665, 179.900580, 170.032696, 354.645371],
    (20, 3): [865.140535, 729.372957, 806.073259, 727.282030, 793.863482, 807.231788, 782.227538, 1601.788362],
    (20, 5): [1286.343878, 1053.553067, 1095.434634, 1012.342933, 1053.582774, 1110.176254, 997.522756, 2150.901812],
}


@pytest.mark.parametrize(("periods", "seats"), TABLE)
def test_revenues_of_the_benchmark(periods, seats):
    exact, alone = Exact(duopoly(seats), periods), Exact(duopoly(seats, "A"), periods)
    found = [alone.revenues(alone.blind())[0]]
    for policy in (exact.middle(), exact.blind()):
        found += [exact.revenues(policy)[0], *exact.revenues(exact.best_response("A", policy))]
    assert [*found, exact.revenues(exact.cartel()).sum()] == approx(TABLE[periods, seats], abs=1e-6)


def test_equilibria_of_the_benchmark():
    small, exact = Exact(duopoly(1), 4), Exact(duopoly(3), 20)
    assert small.revenues(small.equilibrium()) == approx([172.598984] * 2, abs=1e-6)
    first = exact.equilibrium()
    assert exact.revenues(first) == approx([792.664930, 792.693410], abs=1e-6) == numpy_equilibrium(20, 3)
    assert exact.revenues(exact.equilibrium(last=True)) == approx([792.990790, 792.970778], abs=1e-6)
    fares, seat_values = exact.paths(first)
    assert fares[0].T.tolist() == [[170, 140, 290], [140, 170, 290]]
    assert seat_values[0, :, 0] == approx([121.6868, 111.3131, 220.4727], abs=1e-4)
    policy = exact.middle()
    for airline in "AB" * 4:
        policy = exact.best_response(airline, policy)
    assert exact.revenues(policy) == approx([792.972017, 792.957032], abs=1e-6)


@pytest.mark.parametrize(("seats", "mixed"), [(4, 6), (5, 22)])
def test_it_mixes_where_no_pure_equilibrium_exists(seats, mixed):
    exact = Exact(duopoly(seats), 20)
    policy = exact.equilibrium()
    assert (policy.max(axis=-1) < 1).any(axis=-1).sum() == mixed and exact.exploitability(policy) < 1e-8


def test_three_airlines_and_two_routes_in_one_market():
    network = duopoly(1, "ABC", arrival=0.5) @ itinerary("A", "connecting", flight("A", "direct", 1), quality=260)
    exact = Exact(network, 3)
    assert exact.exploitability(exact.equilibrium()) < 1e-8 < exact.exploitability(exact.blind())
    assert exact.revenues(exact.cartel()).sum() > exact.revenues(exact.equilibrium()).sum()
    parts = Decomposition(network, 3)
    assert (parts.as_exact(parts.middle(), exact) == exact.middle()).all()


def test_the_network_as_an_open_game_gives_the_same_answers():
    trips = [itinerary(name, "m", flight(name, "leg", 2), quality=q) for name, q in (("A", 130), ("B", 110))]
    network = market("m", arrival=0.9, scale=30, fares=[80, 140], growth=0.4) @ trips[0] @ trips[1]
    exact, model = Exact(network, 4), as_game(network, 4)
    cheap = {f"{name}/fares": lambda seen, i=i: (80.0 * (seen[0][1][i] > 0),) for i, name in enumerate("AB")}
    report = model.check(cheap)
    assert list(report.payoffs.values()) == approx(exact.revenues(exact.middle()))
    assert report.exploitability == approx(exact.exploitability(exact.middle()))
    assert list(model.check(model.solve()).payoffs.values()) == approx(exact.revenues(exact.equilibrium()))


def test_the_decomposition_against_exact_answers():
    exact, parts = Exact(duopoly(5), 20), Decomposition(duopoly(5), 20)
    blind = parts.blind()
    response = parts.best_response("A", blind)
    revenues = exact.revenues(parts.as_exact(response, exact))
    assert parts.revenues(response, 40_000) == approx(revenues, rel=0.006)
    assert revenues[0] > 0.98 * exact.revenues(exact.best_response("A", parts.as_exact(blind, exact)))[0]
    assert exact.exploitability(parts.as_exact(parts.equilibrium(), exact)) < 0.4 * exact.exploitability(exact.blind())
    assert exact.revenues(parts.as_exact(parts.cartel(), exact)).sum() > 0.98 * TABLE[20, 5][-1]


def test_the_decomposition_values_a_rivals_seats():
    exact, parts = Exact(one_route(30), 60), Decomposition(one_route(30), 60)
    assert exact.revenues(parts.as_exact(parts.equilibrium(), exact)) == approx(
        exact.revenues(exact.equilibrium()), rel=0.05
    )


def test_one_leg_alone_decomposes_exactly():
    network = market("m", arrival=2.5, scale=30, fares=[80, 110, 140]) @ itinerary(
        "A", "m", flight("A", "leg", 12), quality=130
    )
    exact, parts = Exact(network, 10), Decomposition(network, 10)
    assert exact.exploitability(parts.as_exact(parts.blind(), exact)) < 1e-5


def test_scenarios(cli, open_report):
    finished = cli("run", "airline-duopoly", "--json")
    assert finished.returncode == 0 and finished.json["metrics"]["revenue_a"]["mean"] == approx(792.664930, abs=1e-6)
    assert finished.json["answer"] == (
        "By minding rivals who ignore it, A earns 1.7% more than by ignoring them. When all mind each other, A earns "
        "793 and B earns 793 a season, in the units of the fares. In total that is 0.1% less than when all ignore "
        "their rivals, and 1% less than a cartel earns."
    )
    assert "Fares: connecting, B" in open_report("runs/airline-duopoly/report.html").inner_text("body")
    assert not tatonne.run("airline-duopoly", set={"world.seats": 2, "world.rounds": 1}).passed
    assert cli("run", "airline-duopoly", "--set", "world.responder=Z").refused("unknown airline 'Z'")
    assert cli("run", "airline-hub", "--set", "world.method=exact").refused("decomposition")


@pytest.mark.parametrize(
    ("airlines", "seats", "changes", "words"),
    [
        ("A", 1, {}, "With no rival, A earns 199 a season"),
        ("AB", 1, {"rival": "middle"}, "Against rivals who post their middle fare, A can earn 179 a season."),
        ("AB", 0, {}, "A earns the same as by ignoring them"),
    ],
)
def test_the_answer_suits_the_network(airlines, seats, changes, words):
    world = tatonne.competition.AirlinePricing(periods=4, rounds=1, **dict(duopoly(seats, airlines)), **changes)
    assert words in tatonne.run(world).answer


def test_a_small_hub_is_simulated(monkeypatch):
    monkeypatch.setattr("tatonne.competition.airline.decomposition._SAMPLED_TICKS", 5000)
    result = tatonne.run("airline-hub", set={"world.seats": 8, "world.periods": 16, "world.seasons": 200})
    assert not result.exact and result.checks[0].verdict == "pass"


LEGS = "Airline;Leg;Seats\nA;in;3\nA;out;3\nB;in;3\nB;out;3\n"
TRIPS = "airline,market,legs,fares,quality,arrival,scale,growth\n" + "".join(
    f"{trip.airline},{m.name},{'+'.join(trip.legs)},{' '.join(map(str, m.fares))},{trip.quality},0.3,{m.scale},0.4\n"
    for trip in duopoly(3).itineraries
    for m in duopoly(3).markets
    if m.name == trip.market
)


def from_tables(folder, legs=LEGS, trips=TRIPS, demand=None):
    (folder / "legs.csv").write_text(legs)
    (folder / "trips.csv").write_text(trips)
    return read_network(folder / "legs.csv", folder / "trips.csv", demand)


def test_tables(tmp_path):
    exact = Exact(from_tables(tmp_path), 20)
    assert exact.revenues(exact.equilibrium())[0] == approx(792.664930)
    with pytest.raises(InputError, match=r"trips.csv.*unknown leg 'outt'. Did you mean 'out'"):
        from_tables(tmp_path, trips=TRIPS.replace("in+out", "in+outt"))
    with pytest.raises(InputError, match=r"row 5, arrival.*differs"):
        from_tables(tmp_path, trips=TRIPS.replace("0.3", "0.2", 1))
    with pytest.raises(InputError, match="leg 'in' is given twice"):
        from_tables(tmp_path, legs=LEGS + "A;in;4\n")


def bookings(departures, fares, arrival=3):
    rng, rows = np.random.default_rng(0), []
    for departure, period in np.ndindex(departures, 20):
        posted, shoppers = rng.choice(fares, 2), rng.poisson(arrival)
        weights = np.exp((np.array([130, 120]) * (1 + 0.4 * period / 19) - posted) / 30)
        sold = rng.multinomial(shoppers, np.append(weights, 1) / (1 + weights.sum()))
        rows += [(departure, period, "m", "AB"[i], posted[i], sold[i], shoppers) for i in (0, 1)]
    return pl.DataFrame(
        rows, ["departure", "period", "market", "airline", "fare", "bookings", "shoppers"], orient="row"
    )


def test_demand_is_recovered_from_bookings(tmp_path):
    table = bookings(200, [80, 110, 140, 170, 200], arrival=12)
    for given in (table, table.drop("shoppers"), table.with_columns(pl.col("period") + 1)):
        fitted = fit_demand(given, 20)
        assert (abs(fitted["value"] - pl.Series([12.0, 30, 0.4, 130, 120])) < 3 * fitted["standard_error"]).all()
        assert (fitted["standard_error"] < 0.1 * fitted["value"]).all()
    network = from_tables(tmp_path, trips="airline,market,legs,fares\nA,m,in,80 140\nB,m,in,80 140\n", demand=fitted)
    assert [trip.quality for trip in network.itineraries] == fitted["value"][3:].to_list()
    with pytest.raises(InputError, match="spells this another way"):
        fit_demand(pl.concat([table, table.head(1).with_columns(airline=pl.lit("a"))]), 20)
    with pytest.raises(InputError, match="do not pin its demand down"):
        fit_demand(bookings(20, [140]).drop("shoppers"), 20)


def test_spaces_for_thousands_are_not_taken_for_several_fares(tmp_path):
    trips = "airline,market,legs,fares,quality,arrival,scale\nBlue,AB,out,1 200 1 500,1300,1,200\n"
    with pytest.raises(InputError, match=r"row 2.*spaces for thousands"):
        from_tables(tmp_path, trips=trips)


def test_every_method_refuses_a_policy_of_another_network():
    exact, other = Exact(duopoly(1), 4), Exact(duopoly(1), 3).middle()
    for method in (exact.responses, lambda policy: exact.best_response("A", policy), lambda p: next(exact.learn(p))):
        for policy in (other, 2 * exact.middle() - exact.closed()):
            with pytest.raises(InputError, match="a policy has shape"):
                method(policy)
