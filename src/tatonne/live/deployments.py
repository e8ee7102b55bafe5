"""A deployment's two names: `Qm...` in allocations and metrics, lower-case `0x...` in cost models."""

import re

import base58

from tatonne.core.errors import InputError, brief

_SHA_256 = b"\x12\x20"


def as_hex(deployment: str) -> str:
    if re.fullmatch(r"0x[0-9a-fA-F]{64}", deployment):
        return deployment.lower()
    if (
        re.fullmatch(r"Qm[1-9A-HJ-NP-Za-km-z]{44}", deployment)
        and (raw := base58.b58decode(deployment))[:2] == _SHA_256
    ):
        return f"0x{raw[2:].hex()}"
    raise InputError(f"{brief(deployment)} is not a deployment id. Write Qm... or 0x and 64 hex digits")


def as_qm(deployment: str) -> str:
    return base58.b58encode(_SHA_256 + bytes.fromhex(as_hex(deployment)[2:])).decode()
