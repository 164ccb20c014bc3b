"""Content hashes. Stored runs are keyed by these, so their output must never change."""

import hashlib
import json
from typing import Any

_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def digest_bytes(data: bytes) -> str:
    """128 bits of SHA-256, in hex."""
    return hashlib.sha256(data).hexdigest()[:32]


def digest(*values: Any) -> str:
    """The hash of JSON values, whatever the order of their keys."""
    return digest_bytes(_canonical(values).encode())


def derive_seed(*values: Any) -> int:
    """A 31-bit seed, which every provider accepts, fixed by the values."""
    return int(digest(*values)[:8], 16) >> 1
