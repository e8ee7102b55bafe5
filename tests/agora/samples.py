"""Log lines, and random queries over so few names that they often overlap."""

import json

from hypothesis import strategies as st

FERRIES = "QmZtnFaddFtzGNT8BxdHVbQrhSFdq1pWxud5z4fA4kxfDt"
DOCKS = "Qm" + "d" * 44
GLOBALS = '{"GLOBAL_COST_MULTIPLIER": 1}'
GRT = 10**18


def timing_line(query, ms=10, variables="null", deployment=FERRIES):
    return (
        f"Mar 04 09:15:27.310 INFO Query timing (GraphQL), block: 20500123, query_time_ms: {ms}, "
        f"variables: {variables}, query: {query} , query_id: 5be1c07a9d3f2e41-c40d7719ab52e6f, "
        f"subgraph_id: {deployment}, component: GraphQlRunner\n"
    )


def message_line(query, ms=10, variables="null", deployment=FERRIES):
    body = json.dumps({"query": query, "variables": json.loads(variables)})
    message = {"msg": "Done executing paid query", "time": 1, "deployment": deployment, "fees": "1"}
    return json.dumps(message | {"responseTime": ms, "query": body}) + "\n"


def random_field(random, depth, values, extras=()):
    """`extras` are directives and spreads that may appear."""
    arguments = " ".join(
        f"{name}: {random.choice(values)}" for name in random.sample("xy", random.choice((0, 0, 1, 2)))
    )
    parts = [random_field(random, depth - 1, values, extras) for _ in range(random.randint(0, 3) if depth else 0)]
    for place, part in enumerate(parts):
        if random.random() < 0.15:
            parts[place] = f"... {random.choice(('on T', 'on U', ''))} {{ {part} }}"
        elif extras and random.random() < 0.2:
            parts.append(f"c {random.choice(extras)}")
    return (
        random.choice("aab") + (f"({arguments})" if arguments else "") + (f" {{ {' '.join(parts)} }}" if parts else "")
    )


seeds = st.integers(0, 2**32)
