import tomllib
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

import tatonne
from tatonne.core import kinds
from tatonne.core.schemas import members
from tatonne.pricing import QueryMarket
from tatonne.scenario import bundled

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def validator():
    schema = tatonne.scenario_schema()
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


def test_the_reference_page_is_current(cli):
    written = (ROOT / "docs" / "reference.md").read_text("utf-8")
    assert cli("describe", "--markdown").stdout == written, "Run `make reference`."


def test_every_kind_is_listed_with_its_fields(cli):
    listed = {(kind["family"], kind["name"]): kind for kind in cli("describe", "--json").json["kinds"]}
    assert {(family, name) for family, names in kinds.listed().items() for name in names} <= listed.keys()
    floor = listed["router", "gateway-2022"]["fields"][1]
    assert (floor["name"], floor["default"], floor["takes"]) == ("fee_floor", 1, "number ≥ 0 and ≤ 1")
    assert floor["meaning"] in " ".join(cli("describe", "Gateway-2022").stdout.split())
    assert "gateway-2022" in cli("describe").stdout
    assert "at_least" in cli("describe", "check").stdout
    assert "seating" not in cli("describe", "query-market").stdout
    assert {kind.family for kind in tatonne.describe("random")} >= {"schedule", "testing-policy"}
    assert cli("describe", "gatway-2022").refused("gateway-2022")


def test_a_users_classes_are_described(cli):
    Path("own.py").write_text(
        'from tatonne import World\nclass Pond(World):\n    "Fish."\n    growth: float = 0.1\n    "A year."\n'
        "class Plain:\n    def __init__(self, size, depth=3): ...\n"
    )
    assert cli("describe", "own:Pond").stdout == "own:Pond (world)\nFish.\n\n  growth = 0.1  [number]\n      A year.\n"
    assert [(f.name, f.required) for f in tatonne.describe("own:Plain")[0].fields] == [("size", True), ("depth", False)]


def test_the_schema_takes_every_bundled_scenario(validator):
    for name, path in bundled.paths().items():
        assert [error.message for error in validator.iter_errors(tomllib.loads(path.read_text("utf-8")))] == [], name


@pytest.mark.parametrize(
    "mistake",
    [
        {"step": 10},
        {"world": "query-markt"},
        {"world": {"kind": "query-market", "budgt": 1}},
        {"world": {"kind": "query-market", "router": {"kind": "gateway-2022", "fee_floor": 2}}},
        {"agents": [{"kind": "gaussian-bandit", "update": "adam"}]},
        {"agents": [{"kind": "fictitious-play"}]},
        {"checks": [{"name": "no metric"}]},
    ],
)
def test_the_schema_marks_mistakes(validator, mistake):
    agents = [{"kind": "gaussian-bandit", "count": 2, "cost": 1e-7}, {"kind": "mine:Seller", "anything": 1}]
    sound = {"world": {"kind": "query-market", "budget": 1e-6, "router": "cheapest"}, "agents": agents}
    assert validator.is_valid(sound)
    assert not validator.is_valid(sound | mistake)


def test_every_world_has_a_schema_of_its_own():
    schema = QueryMarket.model_json_schema()
    assert "buyer" in schema["properties"]["budget"]["description"]
    assert not Draft202012Validator(schema).is_valid({"delay": -1})
    assert all(world.model_json_schema()["properties"] for world in members("world").values())
