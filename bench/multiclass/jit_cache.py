"""An on-disk numba cache that is invalidated by a change to any compiled source file.

numba keys a cached function by its own source file only, although the machine code includes the
helpers and constants of other files. pip leaves the cache in place during an upgrade, so a release
that changes only a helper would otherwise keep running the previous version of it.
"""

import hashlib
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path

from numba.core.caching import FunctionCache, IndexDataCacheFile

# A file contributes to machine code if it imports numba or one of the decorator modules.
_JIT_IMPORT = re.compile(rb"^from (numba\b|bench\S*\.(compiled|kernels) )", re.MULTILINE)


def read_compiled_sources() -> dict[Path, bytes]:
    """Return the content of each file that defines compiled functions or their constants."""
    sources = {path: path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))}
    return {path: source for path, source in sources.items() if _JIT_IMPORT.search(source)}


@cache
def _hash_compiled_sources() -> bytes:
    return hashlib.sha256(b"\0".join(read_compiled_sources().values())).digest()


class PackageKeyedCache(FunctionCache):
    """numba's function cache, stamped with the hash of all compiled sources."""

    def __init__(self, function: Callable[..., object]) -> None:
        super().__init__(function)
        self._cache_file = IndexDataCacheFile(
            self.cache_path, self._impl.filename_base, source_stamp=_hash_compiled_sources()
        )
