"""Counters read from a Prometheus server, through PromQL."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence

import aiohttp

from tatonne.core.errors import InputError
from tatonne.live.meters.counters import Page, Series
from tatonne.live.requests import ServiceError, StatusError, fetch

_PART = "tatonne_part"
"""A label that says which part of the query a series came from."""
_SAMPLED, _SIGN, _UP = "@sampled", "@sign", "@up"

Labels = frozenset[tuple[str, str]]


class PrometheusServer:
    """A `Source` that asks for raw counters, and presents each scrape target as an endpoint.

    `increase()` would miss the first sales of a new series, and would read a dead target as one that sells nothing.

    Args:
        counters: PromQL for each wanted counter. A series belongs to the first that gives it.
        signs: Selectors of other metrics that only the right service has.
    """

    is_listed = False

    def __init__(
        self,
        session: aiohttp.ClientSession,
        url: str,
        headers: Mapping[str, str],
        counters: Mapping[str, str],
        signs: Sequence[str] = (),
    ) -> None:
        base, mark, query_string = url.partition("?")
        self._url = f"{base.rstrip('/')}/api/v1/query{mark}{query_string}"
        self._session, self._headers, self._roles = session, dict(headers), list(counters)
        self.wanted = list(counters.values())[-1]
        self._targets: set[str] = set()

        # One query, so that values and their times come from the same scrape.
        parts = [*counters.items(), (_UP, "up")]
        parts += [(f"{_SAMPLED}{role}", f"max by (job, instance) (timestamp({q}))") for role, q in counters.items()]
        parts += [(_SIGN, f"count by (job, instance) ({sign})") for sign in signs]
        self._query = " or ".join(f'label_replace({query}, "{_PART}", "{part}", "", "")' for part, query in parts)

    async def pages(self) -> dict[str, Page | ServiceError]:
        """A page for each target that has shown the counter and that Prometheus still knows."""
        found: dict[str, dict[str, list[tuple[Labels, float]]]] = defaultdict(lambda: defaultdict(list))
        for labels, value in await self._samples():
            part = labels.pop(_PART, "")
            target = "/".join(filter(None, (labels.get("job"), labels.get("instance")))) or "Prometheus"
            found[target][_SAMPLED if part.startswith(_SAMPLED) else part].append((frozenset(labels.items()), value))
        self._targets = {target for target, parts in found.items() if target in self._targets or parts.keys() - {_UP}}
        return {target: self._page(found[target]) for target in self._targets}

    def _page(self, parts: Mapping[str, list[tuple[Labels, float]]]) -> Page | ServiceError:
        if any(value == 0 for _, value in parts[_UP]):
            return ServiceError("Prometheus cannot scrape it")
        owners: dict[Labels, tuple[str, float]] = {}
        for role in self._roles:
            for labels, value in parts[role]:
                owners.setdefault(labels, (role, value))
        values: dict[Series, float] = {(role, labels): value for labels, (role, value) in owners.items()}
        return Page(values, is_recognised=True, sampled=max((time for _, time in parts[_SAMPLED]), default=None))

    async def _samples(self) -> list[tuple[dict[str, str], float]]:
        try:
            body = await fetch(self._session, "POST", self._url, data={"query": self._query}, headers=self._headers)
            answer = json.loads(body)
            if answer.get("warnings"):  # as when Thanos could reach only some of its stores
                raise ServiceError(f"the answer may be partial: {str(answer['warnings'][0])[:200]}")
            return [(dict(row["metric"]), float(row["value"][1])) for row in answer["data"]["result"]]
        except ServiceError as error:
            complaint = _complaint_in(error)
            if "parse error: " in complaint:
                cause = complaint.rpartition("parse error: ")[2]
                raise InputError(f"Prometheus cannot read the PromQL for {self.wanted}: {cause}.") from error
            raise ServiceError(f"cannot query Prometheus: {complaint or error}") from error
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise ServiceError("--prometheus does not answer as a Prometheus server") from error


def _complaint_in(error: ServiceError) -> str:
    """Prometheus' own words, if the answer came from it and not from a proxy."""
    try:
        return str(json.loads(error.body)["error"])[:300] if isinstance(error, StatusError) else ""
    except (ValueError, LookupError, TypeError):
        return ""
