"""The alternatives that the benchmarks compare with. No module here imports `bench`."""
