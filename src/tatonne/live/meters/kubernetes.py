"""The ready pods of a Kubernetes service, from inside the cluster."""

import json
import os
import ssl
from pathlib import Path
from urllib.parse import urlsplit

import aiohttp

from tatonne.core.errors import InputError
from tatonne.live.logs import log
from tatonne.live.requests import ServiceError, StatusError, fetch

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_FORBIDDEN = 403
_LONGEST_EVENT = 2**22
"""Bytes. One line of a watch lists every pod of the service."""


class ServicePods:
    """Turns `scheme://service[.namespace]:port/path` into a URL for each pod. It needs `list` on `endpointslices`."""

    def __init__(self, session: aiohttp.ClientSession, service_url: str) -> None:
        self._session, self._service = session, urlsplit(service_url)
        self._name, *domain = (self._service.hostname or "").split(".")
        try:
            host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ["KUBERNETES_SERVICE_PORT"]
            self._namespace = domain[0] if domain else (ACCOUNT / "namespace").read_text().strip()
            self._trust = ssl.create_default_context(cafile=ACCOUNT / "ca.crt")
        except (KeyError, OSError) as error:
            raise InputError("--k8s-service works only in a pod with a service account. Use --metrics-url.") from error
        self._api = f"https://{_bracketed(host)}:{port}"
        self._has_warned = False

    async def __call__(self) -> list[str]:
        try:
            addresses = await self._addresses()
        except ServiceError as error:
            raise ServiceError(f"cannot list the pods of {self._name}: {error}") from error
        except (aiohttp.ClientError, OSError, ValueError, LookupError, TypeError) as error:
            raise ServiceError(f"cannot list the pods of {self._name}: Kubernetes gave no usable answer") from error
        if addresses is None:
            raise ServiceError(f"namespace {self._namespace} has no service named {self._name}. Check --k8s-service")
        if not addresses:
            raise ServiceError(f"service {self._name} has no ready pod")
        port = f":{self._service.port}" if self._service.port else ""
        return [self._service._replace(netloc=_bracketed(ip) + port).geturl() for ip in sorted(addresses)]

    def _login(self) -> dict[str, str]:
        token = (ACCOUNT / "token").read_text().strip()  # it rotates
        return {"Authorization": f"Bearer {token}"}

    async def _addresses(self) -> set[str] | None:
        """None if there is no such service."""
        url = f"{self._api}/apis/discovery.k8s.io/v1/namespaces/{self._namespace}/endpointslices"
        query = {"labelSelector": f"kubernetes.io/service-name={self._name}"}
        try:
            answer = await fetch(self._session, "GET", url, params=query, headers=self._login(), ssl=self._trust)
            slices = json.loads(answer)["items"]
        except StatusError as error:
            if error.status != _FORBIDDEN:
                raise
            return await self._addresses_from_endpoints()

        # A pod with two address families is in two slices, and must be counted once.
        by_pod: dict[str, str] = {}
        for part in sorted(slices, key=lambda part: part.get("addressType", "")):
            for endpoint in part.get("endpoints") or []:
                if (endpoint.get("conditions") or {}).get("ready") is not False:  # unknown counts as ready
                    address = endpoint["addresses"][0]
                    by_pod.setdefault((endpoint.get("targetRef") or {}).get("name", address), address)
        return set(by_pod.values()) if slices else None

    async def _addresses_from_endpoints(self) -> set[str] | None:
        """AutoAgora's role allows only `watch` on `endpoints`. A new watch begins with the object as it stands."""
        url = f"{self._api}/api/v1/namespaces/{self._namespace}/endpoints"
        query = {"watch": "1", "fieldSelector": f"metadata.name={self._name}", "timeoutSeconds": "5"}
        async with self._session.get(
            url,
            params=query,
            headers=self._login(),
            ssl=self._trust,
            allow_redirects=False,
            read_bufsize=_LONGEST_EVENT,
        ) as response:
            if response.status != 200:
                raise ServiceError(f"status {response.status}. Allow `list` on `endpointslices`")
            event = await response.content.readline()
        if not self._has_warned:
            log.warning("Kubernetes has deprecated Endpoints. Allow this pod to `list` `endpointslices`.")
            self._has_warned = True
        if not event.strip():
            return None
        subsets = json.loads(event)["object"].get("subsets") or []
        return {address["ip"] for subset in subsets for address in subset.get("addresses") or []}


def _bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host
