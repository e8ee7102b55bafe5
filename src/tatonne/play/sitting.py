"""A sitting from start to end: its treatments, its folder, its server and its result."""

import socket
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Self

import polars as pl

from tatonne.core.checks import Check
from tatonne.core.compiling import dispatch_inline, use_disk_cache
from tatonne.core.errors import InputError, brief, located
from tatonne.core.files import reserve
from tatonne.core.progress import progress
from tatonne.core.result import Result
from tatonne.core.spec import as_data
from tatonne.play import results, storage, web
from tatonne.play.game import Game
from tatonne.play.journal import Journal
from tatonne.play.orders import balanced_orders
from tatonne.play.pages import page_for
from tatonne.play.policies import Policies
from tatonne.play.rehearsing import require_repeatable, sort_checks
from tatonne.play.room import Party, Room
from tatonne.play.server import require_address, served
from tatonne.play.treatments import Treatment, settings_of, treatments_of
from tatonne.scenario.reading import read

LOOPBACK = "127.0.0.1"
_EVERY_ADDRESS = ("0.0.0.0", "::", "")
_WAKING_SECONDS = 0.05
"""Polars installs its own SIGINT handler, after which Ctrl-C no longer ends a wait with no time limit."""


class Sitting:
    """People play a scenario in their browsers. It is served from now until it is over, or is closed.

    Args:
        scenario: A bundled name, a TOML file, a dict or a world, as for `tatonne.run`.
        agents: The agents of a world built in Python.
        people: The seats, roles or agents' names that people take. By default, the first seat.
        groups: How many groups play at once.
        treatments: The compared cases to play. By default, all.
        steps: The length of one game.
        seed: The first group's seed. It also draws the order of the treatments.
        checks: In place of the scenario's.
        set: Changes by path, as in `{"play.pay_rate": 0.05}`.
        out: The run folder. If it holds this sitting already, the sitting resumes. By default, a new one under `runs`.
        host: The address to listen on.
        port: By default any free one or, on resuming, the one that the links had.
        url: The address at which players reach the server, if it stands behind a proxy.

    Attributes:
        links: Each player's secret link, by name. Empty for a sitting that was over already.
        host_link: The host's secret link.
        folder: The run folder.
        is_resumed: Whether the folder held this sitting already.

    Example:
        >>> from tatonne.play import Sitting, scripted_players
        >>> auction = {"world": {"kind": "auction", "bidders": 2}, "agents": [{"kind": "random", "count": 2}]}
        >>> with Sitting(auction, steps=2, set={"play.base_pay": 5}) as sitting:
        ...     pay = scripted_players(sitting.links.values(), lambda view: view["seen"]["value"] / 2)
        ...     result = sitting.wait()
        >>> pay, result.cases
        ([5.0], ['people', 'agents'])
    """

    def __init__(
        self,
        scenario: object,
        agents: Sequence[object] | None = None,
        *,
        people: str | Sequence[str] | None = None,
        groups: int | None = None,
        treatments: str | Sequence[str] | None = None,
        steps: int | None = None,
        seed: int | None = None,
        checks: Sequence[Check] | None = None,
        set: Mapping[str, object] | None = None,
        out: str | Path | None = None,
        host: str = LOOPBACK,
        port: int | None = None,
        url: str | None = None,
    ) -> None:
        if url is not None and not url.startswith(("http://", "https://")):
            raise InputError(f"url = {brief(url)}: it should begin with http:// or https://.")
        own = {"play.people": people, "play.groups": groups, "play.treatments": treatments, "play.steps": steps}
        given = {"agents": agents, "seed": seed, "checks": checks, **own}
        changes = {path: value for path, value in given.items() if value is not None} | dict(set or {})
        self._began = perf_counter()
        self.is_resumed = out is not None and storage.holds_sitting(Path(out))
        if not self.is_resumed:
            require_address(host, port or 0)
        self.links: dict[str, str] = {}
        self.host_link = ""
        self._ended: Future[bool] | None = None
        self._result: Result | None = None
        use_disk_cache()
        dispatch_inline()
        with ExitStack() as opened:
            self._open(scenario, changes, Path(out) if out else None, opened)
            self._serving = opened.enter_context(ExitStack())
            if (access := storage.access_in(self.folder)) or not self._room.is_played_out:
                self._serve(access or storage.new_access(), host, port, url and url.rstrip("/"))
            self._opened = opened.pop_all()

    def _open(self, source: object, changes: Mapping[str, object], out: Path | None, opened: ExitStack) -> None:
        """Set up every game, and play again whatever the journal holds."""
        scenario = read(source, changes)
        with located(scenario.source):
            self._scenario = scenario = page_for(scenario.cases[0].plan.world).arranged(scenario)
            settings = settings_of(scenario)
        binding = scenario.resolved() | {"play": settings.model_dump(), "compare": as_data(scenario.document.compare)}
        if out and self.is_resumed:
            self._journal = opened.enter_context(closing(Journal(out)))
            orders = storage.orders_in(self._journal, binding)
        with located(scenario.source):
            treatments = treatments_of(scenario, changes)
            self._checks, self._unjudged = sort_checks(scenario, treatments)
            # A new sitting has no folder until all of it is known to work.
            home = out if out and self.is_resumed else Path(opened.enter_context(TemporaryDirectory()))
            policies = Policies(home / storage.POLICIES, settings.groups)
            treatments = [treatment.trained(policies) for treatment in treatments]
            if not self.is_resumed:
                orders = balanced_orders(len(treatments), settings.groups, scenario.document.seed)
            parties = _parties(treatments, orders, scenario.document.seed)
        self._room = Room(scenario.document.title or "Untitled sitting", settings, treatments, parties)
        self.folder = out or reserve(Path("runs", Path(source).stem if isinstance(source, str | Path) else "sitting"))
        if not self.is_resumed:
            storage.begin(self.folder, self._so_far(), policies.folder, binding, orders)
            self._journal = opened.enter_context(closing(Journal(self.folder)))
        self._room.resume(self._journal)

    def _serve(self, access: storage.Access, host: str, port: int | None, url: str | None) -> None:
        wanted = access.port if port is None else port
        port, self._ended = self._serving.enter_context(
            served(self._room, self._journal, access.key, host, wanted, url)
        )
        base = url or f"http://{_name_in_links(host)}:{port}"
        self.host_link = base + web.path_of(access.key, web.HOST)
        self.links = {player: base + web.path_of(access.key, player) for player in self._room.players}
        table = pl.DataFrame({"player": list(self.seats), "seat": self.seats.values(), "link": self.links.values()})
        storage.keep_access(self.folder, access._replace(port=port), table)

    @property
    def seats(self) -> dict[str, str]:
        """Each player's seat, by name."""
        return {name: player.seat for name, player in self._room.players.items()}

    @property
    def unjudged(self) -> dict[str, str]:
        """The checks that this sitting cannot judge, by name, each with the reason."""
        return dict(self._unjudged)

    def wait(self) -> Result:
        """Wait until the sitting is over, write its folder, and return its result."""
        while self._ended and not wait([self._ended], timeout=_WAKING_SECONDS).done:
            pass
        return self.close()

    def close(self) -> Result:
        """Stop serving and write the folder as things stand. A sitting that is not over can be resumed later."""
        if self._result is None:
            with self._opened:
                self._serving.close()
                is_over = self._ended is None or self._ended.result()
                self._result = self._so_far()
                storage.save(self.folder, self._result)
                if is_over:
                    storage.forget_access(self.folder)
        return self._result

    def _so_far(self) -> Result:
        result = results.result_of(self._room, self._scenario, self._checks, self._unjudged)
        return replace(result, seconds={"compile": 0.0, "run": perf_counter() - self._began})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        self.close()


def _name_in_links(host: str) -> str:
    if host in _EVERY_ADDRESS:
        return socket.gethostname()
    return f"[{host}]" if ":" in host else host


def _parties(treatments: Sequence[Treatment], orders: Sequence[Sequence[int]], first_seed: int) -> list[Party]:
    """Every game is set up now, so that no group's start holds up the others' clocks."""
    for treatment in treatments:
        require_repeatable(treatment)
    parties = []
    with progress("setting up", len(orders)) as advance:
        for number, order in enumerate(orders):
            seed = first_seed + number
            games = [Game(treatments[place], seed) for place in order]
            parties.append(Party(number + 1, seed, games))
            advance(1)
    return parties
