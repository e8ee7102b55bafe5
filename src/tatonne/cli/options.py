"""Options that several commands share, so that their names and help agree."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

Scenario = Annotated[str, Argument(metavar="NAME_OR_FILE", help="A bundled scenario or a TOML file.")]
Seeds = Annotated[int | None, Option(help="How many seeds to run.")]
Seed = Annotated[int | None, Option(help="The first seed.")]
Steps = Annotated[int | None, Option(help="How many steps to run.")]
Set = Annotated[
    list[str] | None, Option("--set", metavar="PATH=VALUE", help="Change a field, as in world.budget=2e-6.")
]
Out = Annotated[Path | None, Option(metavar="DIR", help="The run folder. By default a new one under runs/.")]
Force = Annotated[bool, Option("--force", help="Replace what is there already.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Workers = Annotated[int | None, Option(min=1, max=1024, help="How many cores to use. By default all.")]
Dates = Annotated[Literal["day-first", "month-first"] | None, Option(help="How to read 01/02/2024, if unclear.")]
Decimal = Annotated[Literal["point", "comma"] | None, Option(help="The decimal mark, if unclear.")]
Encoding = Annotated[str | None, Option(metavar="NAME", help="Of a file that is not UTF-8, as in cp1252 or utf-16.")]
TimeZone = Annotated[str | None, Option(metavar="NAME", help="Where the times were written, as in Europe/Berlin.")]
Vary = Annotated[
    list[str] | None, Option(metavar="PATH=VALUES", help="A field and its values: a,b,c or low:high[:points][:log].")
]
Ranges = Annotated[
    list[str] | None, Option("--vary", metavar="PATH=LOW:HIGH", help="A field and its range. Add :log or :whole.")
]
Cluster = Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler, in place of this machine's cores.")]
