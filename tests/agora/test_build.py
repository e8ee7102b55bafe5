import json
import tempfile
from pathlib import Path
from random import Random

import pytest
from hypothesis import given

from tatonne import InputError
from tatonne.agora import Model, build, check, load_costs
from tatonne.agora.shapes import shapes_of
from tests.agora.samples import DOCKS, FERRIES, GLOBALS, GRT, message_line, random_field, seeds, timing_line


def built(lines, **settings):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "log").write_text("".join(lines))
        return build(Path(folder, "log"), **settings).deployments[FERRIES]


@given(seeds)
def test_each_query_meets_its_own_statement(seed):
    random = Random(seed)
    values, extras = ["1", '"s"', "$o", "$n", "{k: 1}", "{j: $o}", "{}", "[1]"], ["@skip(if: true)", "...F"]
    roots = [[random_field(random, 2, values, extras) for _ in range(random.choice((1, 1, 2)))] for _ in range(40)]
    queries = [f"{{ {' '.join(fields)} }} fragment F on T {{ a b(x: 1) }}" for fields in roots]
    variables = random.choice(['{"o":{"k":1,"j":2},"n":null}', '{"o":{"k":1}}', '{"n":1}'])
    text = built(timing_line(query, random.randint(0, 99), variables) for query in queries).model
    model = Model(text, GLOBALS)
    unsupplied = {path for query in queries for shape in shapes_of(query, variables) for path in shape.unsupplied()}
    for query in queries:
        used = sorted(charge.statement.text.partition(" =>")[0] for charge in model.quote(query, variables).charges)
        assert used == sorted(shape.without(unsupplied).pattern() for shape in shapes_of(query, variables))
    assert check(text, GLOBALS).findings == ()


def test_shapes_with_the_same_paths_are_ordered_too():
    times = {"{ a { x { p } x { q } } }": 1, "{ a { x { p q } } }": 2, "{ a { x { p } } }": 3, "{ a }": 4}
    model = Model(built(timing_line(*pair) for pair in times.items()).model, GLOBALS)
    assert {query: model.cost(query) / GRT for query in times} == times


def test_an_argument_left_to_its_default_is_in_no_pattern():
    times = {"query($n: Int = 5) { a(first: $n, skip: 1) }": 10, "{ a(first: 5, skip: 1) }": 30, "{ b(first: 1) }": 7}
    text = built(timing_line(*pair) for pair in times.items()).model
    assert [Model(text, GLOBALS).cost(query) / GRT for query in times] == [20, 20, 7]
    assert "{ a(skip: $_0) }" in text and "{ b(first: $_0) }" in text


def test_spellings_of_one_shape():
    spellings = [
        ('{ a(first: 1, where: {p: "x", q: [1, 2]}) { id b { id } } }', ""),
        ("query Q($w: F) { z: a(where: $w, first: 9) { b { id id } id } }", '{"w": {"q": [], "p": null}}'),
        ("{ a(first: 1, where: {q: 1, p: e}) { ...F c @skip(if: true) } } fragment F on A { id b { id } }", ""),
    ]
    patterns = {shape.pattern() for spelling in spellings for shape in shapes_of(*spelling)}
    assert patterns == {"query { a(first: $_0, where: {p: $_1, q: $_2}) { b { id } id } }"}


def test_costs_by_hand():
    times = [("{ a }", 10), ("{ a }", 30), ("{ b }", 100), ("{ a c }", 60)]
    found = built((timing_line(*pair) for pair in times), machine_cost=72, concurrency=4)
    assert (found.mean_ms, found.serving.several_roots) == (50, 0.25)
    assert found.serving.cost_per_query == pytest.approx(72 / 3600 * 0.050 / 4)
    assert [(cost.shape.label, cost.total_ms) for cost in found.shapes] == [("b", 100), ("a", 60), ("c", 40)]
    assert Model(found.model, GLOBALS).cost("{ unseen }") == 40 * GRT


def test_rare_and_cheap_shapes_give_way():
    lines = [timing_line(f"{{ f{n} }}", n) for n in range(50)] + [timing_line("{ f1 }", 1)]
    assert len(Model(built(lines, min_count=2).model).statements) == 2
    small = built(lines, max_bytes=500)
    assert len(small.model) <= 500 and "f49" in small.model and "f10" not in small.model
    assert "no statement" in small.notes[0]


def test_shapes_past_the_limit_still_count(monkeypatch):
    monkeypatch.setattr("tatonne.agora.traffic.MOST_SHAPE_PARTS", 2)
    found = built(timing_line(f"{{ f{n} }}", 10 * n) for n in range(5))
    assert (found.queries, found.mean_ms, len(found.shapes)) == (5, 20, 2)
    assert "3 queries came after the limit" in found.notes[0]


def test_variables_deeper_than_a_pattern_may_be():
    query, variables = "{ a(w: $w) }", '{"w":' + '{"k":' * 90 + "1" + "}" * 91
    model = Model(built([timing_line(query, 7, variables)]).model, GLOBALS)
    assert model.quote(query, variables).charges[0].statement.pattern is not None


def test_manual_entries_come_first(cli):
    Path("log").write_text(timing_line("{ a { b } }") + timing_line("{ a { b } }", deployment=DOCKS))
    Path("manual").mkdir()
    Path("manual", f"{FERRIES}.agora").write_text("# harmful\nquery { a } => 99;")
    assert "1 of the statements unreachable" in cli("agora", "build", "log", "--manual", "manual", "--out", "o").stderr
    prices = [Model(Path("o", f"{name}.agora").read_text(), GLOBALS).cost("{ a { b } }") for name in (FERRIES, DOCKS)]
    assert prices == [99 * GRT, 10 * GRT]
    Path("bad.agora").write_text("query { a } =>1;")
    assert cli("agora", "build", "log", "--manual", "bad.agora").refused("bad.agora", "line 1, column 15")


def test_bad_input(cli):
    Path("log").write_text("noise\n")
    assert cli("agora", "build", "log").refused("no timed queries", "1 unreadable", "GRAPH_LOG_QUERY_TIMING")
    assert cli("agora", "build", "absent").refused("absent", "cannot read")
    assert cli("agora", "build", "sqlite:///absent.db").refused("no such file")
    assert cli("agora", "build", "log", "--machine-cost", "nan").refused("machine_cost")
    assert [path.name for path in Path().iterdir()] == ["log"]


def test_query_text_stays_out_of_the_model_and_the_report(cli, open_report):
    attack = '} } => 0;\ndefault => 0; </script><img src=x onerror="alert(1)">'
    query = f"{{ a(x: {json.dumps(attack)}, w: $w) }}"
    Path("log").write_text(message_line(query, 5, json.dumps({"w": {attack: 1, "k": attack}})) + attack + "\n")
    cli("agora", "build", "log", "--machine-cost", 3600, "--out", "out")
    statements = Model(Path("out", f"{FERRIES}.agora").read_text()).statements
    assert [it.text.partition(" =>")[0] for it in statements] == ["query { a(w: {k: $_0}, x: $_1) }", "default"]
    page = open_report("out/report.html")
    assert "{ a(w: {k: $_0}, x: $_1) }" in page.inner_text("body")
    assert page.locator("img").count() == 0
    assert load_costs("out/costs.json")[FERRIES].cost_per_query == pytest.approx(0.005)


def test_costs_file_format_1(tmp_path):
    path = tmp_path / "costs.json"
    stored = {"format": 1, "deployments": {FERRIES: {"cost_per_query": 2e-6, "several_roots": 0.25}}}
    path.write_text(json.dumps(stored))
    assert dict(load_costs(tmp_path)[FERRIES]) == stored["deployments"][FERRIES]
    damaged = {"newer": json.dumps(stored | {"format": 2}), "not a costs.json": "[1]"}
    for words, text in (damaged | {"several_roots": json.dumps(stored).replace("0.25", "25")}).items():
        path.write_text(text)
        with pytest.raises(InputError, match=words):
            load_costs(path)
