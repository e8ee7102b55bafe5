"""The JSON Schema of a scenario file."""

from tatonne.core import schemas
from tatonne.core.schemas import Schema
from tatonne.core.spec import Spec
from tatonne.scenario.reading import Document, Seats


def scenario_schema() -> Schema:
    """The JSON Schema of a scenario, with which an editor completes keys, explains them and marks mistakes.

    Example:
        >>> import tatonne
        >>> "world" in tatonne.scenario_schema()["properties"]
        True
    """
    worlds = schemas.members("world")
    # Worlds that take the same agents with the same traits share one rule.
    alike: dict[tuple[str, type[Spec] | None], list[str]] = {}
    for kind, world in worlds.items():
        alike.setdefault((getattr(world, "agent_family", "agent"), getattr(world, "traits", None)), []).append(kind)
    agents = {family: schemas.members("agent") | schemas.members(family) for family, _ in alike}
    every_agent = [cls for classes in agents.values() for cls in classes.values()]
    every_trait = [traits for _, traits in alike if traits]
    names, tables = schemas.definitions([Document, Seats, *worlds.values(), *every_agent, *every_trait])

    def group(agent: type[Spec], traits: type[Spec] | None) -> Schema:
        """An agent's table also holds its group's keys."""
        keys = [tables[names[cls]]["properties"] for cls in (agent, Seats, traits) if cls]
        return tables[names[agent]] | {"properties": {name: key for own in keys for name, key in own.items()}}

    rules = []
    for (family, traits), world_kinds in alike.items():
        entry = schemas.one_of(family, {kind: group(cls, traits) for kind, cls in agents[family].items()})
        is_such_world = {"anyOf": [{"enum": world_kinds}, schemas.of_kind(world_kinds)]}
        rules.append(
            {"if": {"properties": {"world": is_such_world}}, "then": {"properties": {"agents": {"items": entry}}}}
        )
    document = tables.pop(names[Document])
    references = {kind: schemas.reference_to(names[cls]) for kind, cls in worlds.items()}
    document["properties"]["world"] |= schemas.one_of("world", references)
    return {"$schema": schemas.DIALECT, **document, "title": "A Tatonne scenario", "allOf": rules, "$defs": tables}
