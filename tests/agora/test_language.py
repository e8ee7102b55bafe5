import json
import pickle
import subprocess
import sys
from itertools import count
from random import Random

import graphql
import pytest
from hypothesis import given

from tatonne.agora import AgoraError, Model, cost, root_fields
from tatonne.agora.matching import Matcher
from tatonne.agora.syntax import Parser
from tests.agora.samples import GRT, random_field, seeds


def outcome(price, *arguments):
    try:
        return price(*arguments)
    except AgoraError as error:
        return error.kind


def test_upstream_vectors(shared_data):
    vectors = list(map(json.loads, (shared_data / "agora-vectors.jsonl").read_text().splitlines()))
    found = {v["name"]: str(outcome(cost, v["model"], v["query"], v["variables"], v["globals"])) for v in vectors}
    assert len(found) >= 60
    assert found == {vector["name"]: vector["expect"] for vector in vectors}


PARSE, FAIL = "DocumentParseError", "CostModelFail"


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("defaultwhen true => 2;", 2),
        ("default\u2003=>\u00a0007;", 7),
        ("default => -0.5 * 2;", 1),
        ("default => 100 / 5 * 2 - 1 + 2;", 7),
        ("default => " + "(" * 5000 + "1" + ")" * 5000 + ";", 1),
        ("default when ( (1)<2 && ($T) ) || false => 2;", 2),
        ("default when ($T) + 1==2 => 2;", 2),
        ("default when 0 / 0 == 0 / 0 && 0 / 0 < -9 && -1 / 0 < -9 => 2;", 2),
        ("query{a},#note\n=> 2;default => 3;", 2),
        ("query { b @x } => 1; default => 2;", 2),
        ("default => 1 / 0 - 1 / 0;", FAIL),
        ("default => 0 * (1 / 0);", FAIL),
        ("default => -1 / 0;", FAIL),
        ("query { a @skip(if: false) } => 1;", FAIL),
        ("query { a { ... { b } } } => 1;", FAIL),
        ("query { a { ...F } } => 1;", "CompileUnknown"),
        ("query { a { ... on T @x { b } } } => 1;", "CompileUnknown"),
        *[(text, PARSE) for text in (" ", "#\ndefault => 1;", "default => 1", "default => .5;", "default => 5.;")],
        *[(f"default => {price};", PARSE) for price in ("-$T", "1 -1", "(1", "1)", "true", "1 < 2", "()", "٣")],
        *[(f"default when {test} => 1;", PARSE) for test in ("1", "1 < 2 < 3", "true&&true", "(1 < 2) == 1", "!$T")],
        *[(f"{match} => 1;", PARSE) for match in ("{ a }", "query Q { a }", "query { ...F }", "default when true=>")],
    ],
    ids=lambda value: str(value)[:40],
)
def test_models(model, expected):
    assert outcome(cost, model, "{ a { b } }", "", '{"T": true}') == (
        expected if isinstance(expected, str) else expected * GRT
    )


@pytest.mark.parametrize(
    ("pattern", "query", "expected"),
    [
        ("a(x: 4)", "{ a(x: 4.0) }", 1),
        ("a(x: 1)", "{ a(x: true) }", 1),
        ("a(x: 0.0)", "{ a(x: -0e+0) }", 2),
        ('a(x: "A\\n")', '{ a(x: "\\u0041\\u000a") }', 2),
        ('a(x: "p\\nq")', '{ a(x: """\n  p\n  q\n""") }', 2),
        ("a(x: $n)", "{ a(x: [$unsupplied]) }", 2),
        ("a(x: [$n])", "{ a(x: [$unsupplied]) }", FAIL),
        ("a(x: {q: 1, p: 1})", "{ a(x: {q: $unsupplied, p: 2}) }", 1),
        ("a { b c }", "{ a { b } a { c } }", 2),
        ("a { b }", "{ a { b @skip(if: true) @bad } }", 1),
        ("a { b }", "{ a { b @bad } }", FAIL),
        ("a { b }", "{ a { b ...Ghost } }", 2),
        ("a { b }", "{ a { ...Ghost b } }", FAIL),
        ("a { b }", "{ a { ...F } } fragment F on T @include(if: false) { b }", 1),
        ("a { ... on T { b } }", "{ a { ... { ... on T { b c } } } }", 2),
        ("a { ... on T { b } }", "{ a { ...F } } fragment F on T { b }", 1),
        ("a", "fragment F on T { a }", 0),
        ("a", "{ a } fragment Unused on T { ...Unused }", 2),
        ("a", "query @x { a }", "QueryNotSupported"),
        ("a", "{ a @skip(if: $unsupplied) }", "QueryNotSupported"),
        ("a", "{ a(x: 9223372036854775807) }", 2),
        *[("a", query, "FailedToParseQuery") for query in ("", "{ }", "type T { a: Int }", "{ a(x: 01) }", "{ a() }")],
        ("a", "{ a(x: 9223372036854775808) }", "FailedToParseQuery"),
        ("a", '{ a(x: "\\ud800") }', "FailedToParseQuery"),
    ],
)
def test_matching(pattern, query, expected):
    found = outcome(cost, f"query {{ {pattern} }} => 2; default => 1;", query)
    assert found == (expected if isinstance(expected, str) else expected * GRT)


BOMB = "{ ...F0 }" + "".join(f"fragment F{n} on T {{ ...F{n + 1} ...F{n + 1} }}" for n in range(60))
CHAIN = "{ ...F0 }" + "".join(f"fragment F{n} on T {{ ...F{n + 1} }}" for n in range(5000))


@pytest.mark.parametrize(
    ("model", "query", "variables", "words"),
    [
        ("default => 1;", "{ ...F } fragment F on T { ...G } fragment G on T { ...F }", "", "cyclic"),
        ("default => 1;", "{ a { ...F } } fragment F on T { b { ...F } }", "", "cyclic"),
        ("default => 1;", BOMB, "", "expands past the limit"),
        ("default => 1;", "{" + "a(x: $x) " * 5000 + "}", json.dumps({"x": [1] * 5000}), "expands past the limit"),
        ("query { a {" + " b" * 9000 + "} } => 1;", "{ a { b" + " c" * 9000 + "} }", "", "comparisons"),
        ("default => 1;", CHAIN, "", "nest deeper"),
        ("default => 1;", "{ a(x: " + "[" * 100_000, "", "nest deeper"),
        ("default => 1;", "{ a }", '{"x": ' + "[" * 100_000, "cannot be read as JSON"),
        ("default => 1;", "{ a }", '{"x": 1e999}', "out of range"),
        ("default => 1;", "{ a(x: " + "9" * 100_000 + ") }", "", "beyond 64 bits"),
        ("default => 1;", "{" + "a " * 600_000 + "}", "", "over the limit"),
        ("default => " + "9" * 100_000 + ";", "{ a }", "", "4,000 digits"),
        ("query { a(x: $x) } => $x;", '{ a(x: "' + "9" * 100_000 + '") }', "", "4,000 digits"),
        ("default => " + " * ".join(["9" * 3000] * 100) + ";", "{ a }", "", "grew past"),
        ("default => 1;" * 100_000, "{ a }", "", "1,000,000 bytes"),
    ],
    ids=lambda value: value[:20],
)
def test_limits(model, query, variables, words):
    with pytest.raises(AgoraError, match=words) as refusal:
        cost(model, query, variables)
    assert len(str(refusal.value)) < 300


def test_the_deepest_fragments_allowed_do_not_overflow_the_stack():
    chain = "".join(f"fragment F{n} on T {{ ...F{n + 1} }}" for n in range(146)) + "fragment F146 on T { b }"
    assert cost("query { a { b } } => 1;", "{ a { ...F0 } }" + chain) == GRT


@given(seeds)
def test_the_index_changes_no_outcome(seed):
    random, names = Random(seed), count()
    patterns = [random_field(random, 2, ["1", "$", "$", "{k: $}", "[1]", "e"]) for _ in range(25)]
    patterns = ["".join(f"$v{next(names)}" if letter == "$" else letter for letter in text) for text in patterns]
    text = "".join(
        f"query {{ {pattern} }} => {place};" for place, pattern in enumerate(sorted(patterns, key=len)[::-1])
    )
    indexed, plain = Model(text), Model(text)
    plain.index.candidates = lambda field, request: range(25)
    for _ in range(25):
        field = random_field(random, 2, ["1", "2", "$o", "$none", "{k: 1}", "[1]", "e"], ["@bad", "...F", "...Ghost"])
        query = f"{{ {field} }} fragment F on T {{ a b(x: 1) }}", '{"o": {"k": 1}}'
        assert outcome(indexed.cost, *query) == outcome(plain.cost, *query)


@pytest.mark.parametrize("pattern", ["f{}", "a {{ f{} }}", "a(x: {})", "a(where: {{k{}: $v}})"])
def test_only_one_of_a_thousand_statements_is_tried(pattern, monkeypatch):
    model = Model("".join(f"query {{ {pattern.format(n)} }} => {n};" for n in range(1000)))
    tried = []
    monkeypatch.setattr("tatonne.agora.model.Matcher", lambda request: tried.append(1) or Matcher(request))
    assert (model.cost(f"{{ {pattern.format(999)} }}", '{"v": 1}'), len(tried)) == (999 * GRT, 1)


@given(seeds)
def test_the_parser_agrees_with_graphql_core(seed):
    random = Random(seed)
    field = random_field(random, 2, ["-1", "2.5e-3", '"s\\"t"', "$v", "{k: [e null]}"], ["@d(if: $v)", "...F"])
    tokens = f"query Q ( $v : [ Int ! ] = [ 1 ] ) {{ z : {field} }} fragment F on T {{ a }}".split()
    assert Parser(" ".join(tokens)).document() == Parser(graphql.print_ast(graphql.parse(" ".join(tokens)))).document()
    del tokens[random.randrange(len(tokens))]
    try:
        valid = bool(graphql.parse(" ".join(tokens)))
    except graphql.GraphQLError:
        valid = False
    assert (outcome(root_fields, " ".join(tokens)) != "FailedToParseQuery") == valid


def test_root_fields():
    query = "query($on: Boolean) { a x: a ...F b @include(if: $on) } fragment F on Query { c }"
    assert (root_fields(query, '{"on": false}'), root_fields(query, '{"on": true}')) == (3, 4)


def test_errors_cross_processes():
    error = pickle.loads(pickle.dumps(AgoraError("QueryInvalid", "why", 2, 3)))
    assert (error.kind, str(error)) == ("QueryInvalid", "line 2, column 3: why (QueryInvalid)")


def test_costing_imports_nothing_heavy():
    code = "import sys, tatonne; tatonne.agora.cost('default => 1;', '{a}'); print({'jax', 'polars'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("model", "value"),
    [("default when $n == 0 => 1;" * 100 + "default => 1;", "1"), ("default => $n - $n;", "7" * 4000)],
    ids=["many conditions", "long numbers"],
)
def test_arithmetic_counts_towards_the_limit_on_work(model, value, monkeypatch):
    monkeypatch.setattr("tatonne.agora.request.MOST_COMPARISONS", 10_000)
    priced = Model(model, f'{{"n": "{value}"}}')
    assert priced.cost("{ a }") in (0, GRT)
    with pytest.raises(AgoraError, match="limit of 10,000 comparisons"):
        priced.cost("{" + " a" * 100 + "}")
