"""Byte counts as people write and read them."""

from __future__ import annotations

import math
import re

_PREFIXES = "kmgtp"
_SIZE = re.compile(rf"([\d_.]+(?:e\+?\d+)?)\s*(?:([{_PREFIXES}])(i?))?b?", re.IGNORECASE)


def parse_bytes(size: object) -> int:
    """Read `1024`, `8e10`, `"80GB"` or `"16 MiB"`. Raises `ValueError` on anything else."""
    match = None if isinstance(size, bool) else _SIZE.fullmatch(str(size).strip())
    if match:
        number, prefix, binary = match.groups()
        power = _PREFIXES.index(prefix.lower()) + 1 if prefix else 0
        try:
            total: float = float(number) * (1024 if binary else 1000) ** power
        except ValueError:
            total = math.nan
        if math.isfinite(total):
            return round(total)
    raise ValueError(f'expected a size such as "256MiB", got {size!r}')


def format_bytes(count: int) -> str:
    size, unit = float(count), "B"
    for larger in ("KiB", "MiB", "GiB", "TiB", "PiB"):
        if size < 1024:
            break
        size, unit = size / 1024, larger
    return f"{count} B" if unit == "B" else f"{size:.1f} {unit}"
