"""The ready pods of a Kubernetes service, from inside the cluster."""

import json
import os
import ssl
from pathlib import Path
from urllib.parse import urlsplit

import aiohttp

from tatonne.core.errors import InputError
from tatonne.live.venue import VenueError

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


class ServicePods:
    """Turns `scheme://service:port/path` into a URL for each pod. It needs only `watch` on `endpoints`."""

    def __init__(self, session: aiohttp.ClientSession, service_url: str) -> None:
        self._session, self._service = session, urlsplit(service_url)
        try:
            host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ["KUBERNETES_SERVICE_PORT"]
            namespace = (ACCOUNT / "namespace").read_text().strip()
            self._trust = ssl.create_default_context(cafile=ACCOUNT / "ca.crt")
        except (KeyError, OSError) as error:
            raise InputError("--k8s-service works only in a pod with a service account. Use --metrics-url.") from error
        self._url = f"https://{_bracketed(host)}:{port}/api/v1/namespaces/{namespace}/endpoints"

    async def __call__(self) -> list[str]:
        # A new watch begins with the object as it stands, so there is no stream to keep alive and no 410 to mend.
        query = {"watch": "1", "fieldSelector": f"metadata.name={self._service.hostname}", "timeoutSeconds": "5"}
        try:
            login = {"Authorization": f"Bearer {(ACCOUNT / 'token').read_text().strip()}"}  # it rotates
            async with self._session.get(
                self._url, params=query, headers=login, ssl=self._trust, allow_redirects=False, read_bufsize=2**22
            ) as response:
                if response.status != 200:
                    raise VenueError(f"Kubernetes answered {response.status}. Is `watch` on `endpoints` allowed?")
                subsets = json.loads(await response.content.readline())["object"].get("subsets") or []
            addresses = {address["ip"] for subset in subsets for address in subset.get("addresses") or []}
        except (aiohttp.ClientError, OSError, ValueError, LookupError, TypeError) as error:
            raise VenueError(f"cannot list the pods of {self._service.hostname}: {type(error).__name__}") from error
        port = f":{self._service.port}" if self._service.port else ""
        return [self._service._replace(netloc=_bracketed(ip) + port).geturl() for ip in sorted(addresses)]


def _bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host
