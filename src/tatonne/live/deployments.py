"""A deployment's two names: `Qm...` in allocations and metrics, lower-case `0x...` in cost models."""

import re
from collections.abc import Collection
from functools import lru_cache

import base58

from tatonne.core.errors import InputError, brief, suggest

_SHA_256 = b"\x12\x20"


def is_deployment(name: str) -> bool:
    """Whether it is a deployment's id in the `Qm...` form."""
    return bool(re.fullmatch(r"Qm[1-9A-HJ-NP-Za-km-z]{44}", name)) and base58.b58decode(name)[:2] == _SHA_256


def as_hex(deployment: str) -> str:
    """A deployment's id in the `0x...` form, from either form."""
    if re.fullmatch(r"0x[0-9a-fA-F]{64}", deployment):
        return deployment.lower()
    if is_deployment(deployment):
        return f"0x{base58.b58decode(deployment)[2:].hex()}"
    raise InputError(f"{brief(deployment)} is not a deployment id. Write Qm... or 0x and 64 hex digits")


@lru_cache(maxsize=2**15)
def as_qm(deployment: str) -> str:
    """A deployment's id in the `Qm...` form, from either form."""
    return base58.b58encode(_SHA_256 + bytes.fromhex(as_hex(deployment)[2:])).decode()


def name_in(known: Collection[str], written: str) -> str:
    """The product that someone means. A deployment may be written in either of its forms."""
    name = as_qm(written) if written not in known and written.startswith("0x") else written
    if name not in known:
        raise InputError(f"the daemon has no product {brief(written)}. {suggest(written, known)}")
    return name
