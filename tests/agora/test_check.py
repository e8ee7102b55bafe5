from pathlib import Path

import pytest

from tatonne.agora import check


@pytest.mark.parametrize(
    ("model", "findings"),
    [
        ("default => 8 / (2 * 2) + (3 - 1) + 2 * 4 / 2 - 1;", []),
        ("default => 8 / 2 * 2;", [("precedence", 1, 18)]),
        ("\ndefault => 8 - 2 * 2 + 1;", [("precedence", 2, 22)]),
        ("default => 8 + -2.5 + -2;", [("precedence", 1, 16)]),
        ("default => 1; default => 2;\nquery { a } => 3;", [("unreachable", 1, 15), ("unreachable", 2, 1)]),
        ("query { a(x: $p) } => 1;\nquery { a(x: 1) { b } } => 2;\ndefault => 3;", [("unreachable", 2, 1)]),
        ("query { a(x: 1) } => 1;\nquery { a(x: $p) } => 2;\ndefault => 3;", []),
        ("query { a(x: $p) } when $p => 1;\nquery { a(x: $p) } => 2;\ndefault => 3;", []),
        ("query { a(x: $p) } when $p => 1;\n" * 2 + "default => 3;", [("unreachable", 2, 1)]),
        ("default when 1 > 2 => 1;\ndefault => 3;", [("unreachable", 1, 1)]),
        ("default => $MISSING;", [("globals", 1, 1)]),
        ("default => $FLOAT;", [("globals", 1, 1)]),
        ("default => $TEXT;", []),
        ("default => 1 / 0;", [("fails", 1, 1)]),
        ("query { a { b @x } } => 1;\ndefault => 3;", [("fails", 1, 1)]),
        ("query { a } => 1;", [("no default", 1, 18)]),
        ("#" * 70_000 + "\ndefault => 1;", [("size", 2, 14)]),
    ],
    ids=lambda value: str(value)[:40],
)
def test_findings(model, findings):
    assert [found[:3] for found in check(model, '{"FLOAT": 0.5, "TEXT": "0.5"}').findings] == findings


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ("default => 1;\ndefault => 2*4;", ["line 2, column 13", "space on both sides"]),
        ("default => 4e-5;", ["line 1, column 13", "no exponents", "40000000000000 wei"]),
        ("query {\n  a(x: ) } => 1;", ["line 2, column 8", "a value"]),
        ("default => 1;\n# end\n", ["line 2, column 1", "comment"]),
        ("default=>0.1;", ["line 1, column 10", "agent accepts it, and indexer-service would then stop"]),
    ],
)
def test_errors_have_a_place(cli, model, words):
    Path("m.agora").write_text(model)
    assert cli("agora", "check", "m.agora").refused("m.agora", *words)


def test_the_command_reports_todays_stack(cli):
    flat = cli("agora", "check", "default => 0.5;", "--json")
    assert flat.returncode == 0
    assert flat.json == {"statements": 1, "findings": [], "agent_accepts": True, "gateway_fee": 5 * 10**17}
    surprising = cli("agora", "check", "default => 8 / 2 * 2;")
    assert surprising.returncode == 1
    assert all(words in surprising.stdout for words in ("1:18: precedence", "agent rejects", "a fee of 0"))
    assert "final newline" in cli("agora", "check", "default => 1;\n").stdout
