import os
import subprocess
import sys

CHECK_SCRIPT = """
import numba, numpy as np
from bench.multiclass.simd import unpack_bits, compress, load, store

@numba.njit
def compress_in_place(byte, int32_values, int64_values):
    store(int32_values, 0, compress(unpack_bits(byte), load(int32_values, 0)))
    store(int64_values, 0, compress(unpack_bits(byte), load(int64_values, 0)))

for byte in np.arange(256, dtype=np.uint8):
    arrays = np.arange(8, dtype=np.int32), np.arange(8) * (3 - 2**40)
    expected = [array[np.unpackbits(byte, bitorder="little") > 0] for array in arrays]
    compress_in_place(byte, *arrays)
    for array, selected in zip(arrays, expected, strict=True):
        assert (array[: len(selected)] == selected).all()
"""


def test_compress_selects_lanes_without_avx512():
    subprocess.run(
        [sys.executable, "-c", CHECK_SCRIPT],
        env=os.environ | {"NUMBA_CPU_NAME": "generic"},
        check=True,
    )
