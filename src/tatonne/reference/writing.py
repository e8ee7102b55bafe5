"""Descriptions of kinds as text for the terminal, and as the manual's reference page."""

import json
import textwrap
from collections.abc import Sequence

from tatonne.reference.describing import TABLES, Field, Kind

_WIDTH = 110
_PREFACE = """# Reference

Every key that a [scenario](scenarios.md) can hold. `tatonne describe KIND` prints any part of this page, and
[an editor](editors.md) can complete it for you. `make reference` writes the page from the code, so do not edit it.
"""


def _as_toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_as_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_as_toml, value)) + "]"
    return f"{value:.6g}" if isinstance(value, float) else json.dumps(value, ensure_ascii=False)


def _default(field: Field) -> str:
    if field.required:
        return "required"
    return "none" if field.default is None else _as_toml(field.default)


def _lead(kind: Kind) -> str:
    agents = f"Its agents are kinds of {kind.agents}." if kind.agents not in ("", "agent") else ""
    traits = f"They also take the keys of {kind.traits}." if kind.traits else ""
    return " ".join(filter(None, (kind.summary, agents, traits)))


def _by_family(found: Sequence[Kind]) -> dict[str, list[Kind]]:
    """Worlds come first, and the tables last."""
    families = sorted({kind.family for kind in found}, key=lambda name: (name == TABLES, name != "world", name))
    return {family: [kind for kind in found if kind.family == family] for family in families}


def index(found: Sequence[Kind]) -> str:
    """A line for each kind."""
    room = max(len(kind.name) for kind in found)
    lines = []
    for family, kinds in _by_family(found).items():
        summaries = (textwrap.shorten(kind.summary, _WIDTH - room - 4, placeholder=" ...") for kind in kinds)
        lines += [family, *(f"  {kind.name:{room}}  {text}" for kind, text in zip(kinds, summaries, strict=True)), ""]
    return "\n".join(
        [*lines, "`tatonne describe NAME` gives the fields of a kind or a family, and --all those of all."]
    )


def in_full(found: Sequence[Kind]) -> str:
    """Each kind with its fields."""
    lines = []
    for kind in found:
        lines += [f"{kind.name} ({kind.family or 'your own'})", *textwrap.wrap(_lead(kind), _WIDTH), ""]
        for field in kind.fields:
            default = f", {_default(field)}" if field.default is None else f" = {_default(field)}"
            lines.append(f"  {field.name}{default}  [{field.takes}]")
            lines += textwrap.wrap(field.meaning, _WIDTH, initial_indent=" " * 6, subsequent_indent=" " * 6)
        lines += [""] if kind.fields else []
    return "\n".join(lines).rstrip()


def as_markdown(found: Sequence[Kind]) -> str:
    """The reference page."""
    lines = [_PREFACE]
    for family, kinds in _by_family(found).items():
        lines += ["## Tables" if family == TABLES else f"## Kinds of {family}", ""]
        for kind in kinds:
            lines += [f"### `{kind.name}`", "", *textwrap.wrap(_lead(kind), 120), ""]
            if kind.fields:
                lines += ["| Key | Default | Takes | Meaning |", "|---|---|---|---|", *map(_row, kind.fields), ""]
    return "\n".join(lines).rstrip()


def _row(field: Field) -> str:
    default = _default(field) if field.default is None else f"`{_default(field)}`"
    cells = (f"`{field.name}`", default, field.takes, field.meaning)
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"
