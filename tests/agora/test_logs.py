import gzip
import json
from pathlib import Path

import pytest
import sqlalchemy as sql

from tatonne.agora import AgoraError, Model, build, price_log, traffic
from tatonne.agora.logs import MOST_LINE, Log
from tatonne.agora.syntax import Parser
from tests.agora.samples import DOCKS, FERRIES, GRT, message_line, timing_line

QUERIES = [
    ("query Q($n: Int) { ferries(first: $n) { id } }", 30, '{"n":5}', FERRIES),
    ('{ ferries(name: ", query_id: x, subgraph_id: y") { id } }', 10, '{"s":", query: \\" {"}', DOCKS),
]
TEXT = "".join(timing_line(*query) for query in QUERIES)
LINES = TEXT.splitlines()
FORMS = {
    "plain": TEXT.encode(),
    "gzip": gzip.compress(TEXT.encode()),
    "windows": ("\ufeff" + TEXT.replace("\n", "\r\n\r\n")).encode(),
    "colour": TEXT.replace("query_time_ms", "\x1b[35mquery_time_ms\x1b[0m").encode(),
    "compose": TEXT.replace("Mar 04", "graph-node-1  | Mar 04").encode(),
    "docker": "".join(json.dumps({"log": line}) + "\n" for line in TEXT.splitlines(True)).encode(),
    "google": "".join(json.dumps({"textPayload": line, "labels": {}}) + "\n" for line in LINES).encode(),
    "twice": "".join(json.dumps({"message": line, "event": {"original": line}}) + "\n" for line in LINES).encode(),
    "loki": json.dumps([{"stream": {"app": "node"}, "values": [["17", line] for line in LINES]}]).encode(),
    "nested": "".join(f'{{"jsonPayload": {message_line(*query).strip()}}}\n' for query in QUERIES).encode(),
    "qlog": "".join(
        json.dumps({"subgraph": name, "block": 7, "time": ms, "query": query, "variables": variables}) + "\n"
        for query, ms, variables, name in QUERIES
    ).encode(),
    "messages": "".join(message_line(*query) for query in QUERIES).encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_alike(form, tmp_path):
    (tmp_path / "log").write_bytes(FORMS[form])
    log = Log(tmp_path / "log")
    assert [(query.strip(), ms, variables, name) for name, query, variables, ms in log] == QUERIES
    assert not log.unreadable and not log.other_lines


def test_indented_json_reads_alike(tmp_path):
    records = [{"labels": {"pod": "a", "tags": ["b", "c"]}, "textPayload": line, "n": 1} for line in LINES]
    (tmp_path / "log").write_text(json.dumps(records, indent=2))
    log = Log(tmp_path / "log")
    assert [(query.strip(), ms, variables, name) for name, query, variables, ms in log] == QUERIES
    assert not log.unreadable


def test_status_queries_are_not_a_deployment(tmp_path):
    status = timing_line("{ indexingStatuses { synced } }", deployment="indexnode")
    (tmp_path / "log").write_text(status + TEXT)
    assert set(build(tmp_path / "log").deployments) == {FERRIES, DOCKS}


def test_unreadable_lines_are_counted_and_reported(cli):
    good = timing_line("{ a }")
    bad = ["\0\1 noise\n", good[:120] + "\n", '{"msg": \n', "x" * (2 * MOST_LINE + 5) + "\n", timing_line("{ a")]
    bad += [timing_line("{ a }", ms) for ms in ("nan", -1, "soon")] + [timing_line("{ a }", deployment="../up")]
    Path("log").write_text("".join([good, *bad, "Mar 04 09:15:27.310 INFO Syncing, block: 1\n", good]))
    finished = cli("agora", "build", "log", "--json")
    counts = [finished.json["metrics"][name]["mean"] for name in ("queries", "unreadable_lines", "other_lines")]
    assert counts == [2, len(bad), 1]
    assert "1 unreadable: a query that Agora cannot read, FailedToParseQuery (first at log:6)" in finished.stderr


def test_a_cut_gzip_keeps_what_came_before(tmp_path):
    whole = gzip.compress("".join(timing_line("{ a }", ms) for ms in range(5000)).encode())
    (tmp_path / "log").write_bytes(whole[: len(whole) // 2])
    built = build(tmp_path / "log")
    assert 2000 < built.deployments[FERRIES].queries < 5000
    assert "cut short" in built.notes[0]


def test_repeated_shapes_are_parsed_once(tmp_path, monkeypatch):
    parsed, shapes_of = [], traffic.shapes_of
    monkeypatch.setattr(traffic, "shapes_of", lambda *query: parsed.append(query) or shapes_of(*query))
    lines = (timing_line(f'{{ a(x: {n}, y: ["{n}"], z: $z) }}', 1, f'{{"z":{{"k":"{n}"}}}}') for n in range(100))
    (tmp_path / "log").write_text("".join(lines))
    assert (build(tmp_path / "log").deployments[FERRIES].queries, len(parsed)) == (100, 1)


def test_blanking_values_merges_no_shapes(tmp_path):
    queries = [("{ token0 }", "null"), ("{ token1 }", "null"), ('{ a(x: ["p:"], y: ["q"]) }', "null")]
    queries += [('{ a(x: ["p:"], z: ["q"]) }', "null"), ('{ a #"\n b #"\n }', "null"), ('{ a #"\n c #"\n }', "null")]
    queries += [("{ b(w: $w) }", '{"w": {"k1": 1}}'), ("{ b(w: $w) }", '{"w": {"k2": 1}}')]
    queries += [("{ d { e @skip(if: $s) } }", f'{{"s": {switch}}}') for switch in ("true", "false")]
    (tmp_path / "log").write_text("".join(message_line(query, 1, variables) for query, variables in queries))
    assert len(build(tmp_path / "log").deployments[FERRIES].shapes) == 11


def test_pricing_a_log(cli):
    Path("log").write_text(TEXT + timing_line("{ docks }") + "noise\n")
    model = "query { ferries(first: $n) } => $n;\nquery { ferries } => 1;"
    finished = cli("agora", "cost", model, "--log", "log", "--json")
    found = [finished.json[key] for key in ("wei", "priced", "failures", "unreadable_lines")]
    assert (finished.returncode, found) == (1, [6 * GRT, 2, {"QueryNotCosted": 1}, 1])
    assert (
        "line 2: query { ferries } => 1;" in cli("agora", "cost", model, "--log", "log", "--deployment", DOCKS).stdout
    )
    assert cli("agora", "cost", model, "--log", "log", "--deployment", "QmNone").refused("QmNone", "no timed queries")


def test_pricing_a_query(cli):
    Path("q.graphql").write_text("query($k: Int) { a(x: $k) b }")
    model = "query { a(x: $x) } => $x;\ndefault => $D;"
    found = cli("agora", "cost", model, "q.graphql", "--variables", '{"k": 2}', "--globals", '{"D": 1}', "--json").json
    assert (found["wei"], [(it["field"], it["line"]) for it in found["fields"]]) == (3 * GRT, [("a", 1), ("b", 2)])
    assert cli("agora", "cost", model, "q.graphql").refused("q.graphql", "line 1", "'k'", "CostModelFail")
    assert cli("agora", "cost", "absent.agora", "{ a }").refused("absent.agora", "cannot read")
    assert cli("agora", "cost", model).refused("--log")


TABLES = f"""
CREATE TABLE query_skeletons (hash bytea PRIMARY KEY, query text NOT NULL);
CREATE TABLE query_logs (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(), subgraph char(46) NOT NULL,
    query_hash bytea REFERENCES query_skeletons, timestamp timestamptz NOT NULL,
    query_time_ms integer, query_variables text);
INSERT INTO query_skeletons VALUES ('a', 'query($_0:Int){{a(first:$_0){{id}}}}'), ('b', 'query($_0:Int){{b(x:$_0)}}');
INSERT INTO query_logs (subgraph, query_hash, timestamp, query_time_ms, query_variables) VALUES
    ('{FERRIES}', 'a', '2024-01-01', 10, '[1]'), ('{FERRIES}', 'a', '2024-01-02', 30, '[2]'),
    ('{FERRIES}', 'b', '2024-01-03', 60, 'null'), ('{FERRIES}', 'b', '2024-01-04', 60, '[oops'),
    ('{FERRIES}', 'a', '2024-01-05', NULL, '[4]'), ('{FERRIES}', 'b', '2024-01-05', NULL, '[8]')
"""


def test_autoagoras_table(postgres_url, cli):
    assert cli("agora", "build", postgres_url).refused("query_logs", "does not exist", "***")
    engine = sql.create_engine(postgres_url.replace("://", "+psycopg://"), poolclass=sql.NullPool)
    with engine.begin() as connection:
        connection.exec_driver_sql(TABLES)
    finished = cli("agora", "build", postgres_url, "--out", "out", "--json")
    found = finished.json["deployments"][FERRIES]
    assert (found["queries"], found["several_roots"], found["mean_ms"]) == (4, 0.25, (10 + 30 + 60 + 80) / 4)
    assert finished.json["metrics"]["unreadable_lines"]["mean"] == 1
    assert "query { a(first: $_0) { id } } => 20 *" in Path("out", f"{FERRIES}.agora").read_text()
    assert not any(b"throwaway-secret" in file.read_bytes() for file in Path("out").iterdir())
    model = Model("query { a(first: $n) } => $n; query { b(x: $n) } => $n;")
    assert price_log(model, postgres_url).wei == 15 * GRT


@pytest.mark.parametrize("password", ["hunter2", "x@hunter2"])
def test_a_wrong_password_is_not_shown(postgres_url, cli, password):
    finished = cli("agora", "build", postgres_url.replace("throwaway-secret", password))
    assert finished.refused("password")
    assert "hunter2" not in finished.stderr


TEMPLATES = [
    "{ f(first: N, where: {pool: S, ids: [S, S, N]}) { id } }",
    "query($n: Int = N, $s: Text = S) { f(first: $n) { id } }",
    "query($v: Int) { f(first: $v, skip: N) { id } g(name: S) @include(if: true) { id } }",
    "{ ...F } fragment F on Query { g(name: S) { a(first: N) } }",
    "{ f(first: N.5) }",
    "{ f(first: [S]) }",
    "{ f(first: S) } # S",
    "query(S: Int) { f }",
    "{ f(first: $_tatonne0, skip: N) }",
    '{ g(name: "\\"N", other: """S""") }',
]


@pytest.mark.parametrize("template", TEMPLATES)
def test_queries_that_share_a_template_are_priced_as_each_is_alone(template, tmp_path):
    model = Model("""
        query { f(first: 7) } => 1000;
        query { f(first: $n, where: {ids: ["7", $b, $c]}) } => $n + $c * 3;
        query { f(first: $n, skip: $m) } when $m > 0 => $n * $m;
        query { f(first: $n) } => $n;
        query { g(name: "a: 5") } => 50;
        query { g(name: $s) } when $s => 5;
        default => 1;""")
    numbers, texts = ["7", "0", "-3", "12", "07", "9" * 19], ['"7"', '""', '"a: 5"', '"2.5"']
    queries = [template.replace("N", n).replace("S", s) for n in numbers for s in texts]
    lines = [json.dumps({"subgraph": DOCKS, "query": query, "variables": {"v": 4}, "time": 1}) for query in queries]
    (tmp_path / "log").write_text("\n".join(lines))
    wei, reasons = [], {}
    for query in queries:
        try:
            wei.append(model.cost(query, '{"v": 4}'))
        except AgoraError as error:
            reasons.setdefault(error.kind, error.reason)
    bill = price_log(model, tmp_path / "log")
    assert (bill.wei, bill.priced, bill.first_failures) == (sum(wei), len(wei), reasons)


def test_pricing_a_log_parses_a_repeated_template_a_few_times_only(tmp_path, monkeypatch):
    parsed, parse = [], Parser.document
    monkeypatch.setattr(Parser, "document", lambda parser: parsed.append(parser) or parse(parser))
    (tmp_path / "log").write_text("".join(timing_line(f'{{ f(first: {n}, id: "{n}") }}') for n in range(100)))
    assert price_log(Model("query { f(first: $n) } => $n;"), tmp_path / "log").wei == 4950 * GRT
    assert len(parsed) == 3


def test_a_builds_answer_gives_the_time_and_the_cost_of_a_query(tmp_path):
    lines = timing_line("{ a }", 10), timing_line("{ a b }", 30, deployment=DOCKS)
    (tmp_path / "log").write_text("".join(lines))
    result = build(tmp_path / "log", machine_cost=18).result()
    assert "takes 20 ms to serve and costs 0.0001 GRT" in result.answer
    assert f"from 10 ms to 30 ms, and {DOCKS[:8]} is slowest" in result.answer and "the 50% of queries" in result.answer
    assert all(result.meanings[name].label for name in result.metric_names)
    assert "Give the machine's cost" in build(tmp_path / "log").result().answer
