"""`python -m benchmarks [NAME ...]` runs benchmarks one at a time. Keep the machine idle."""

import sys
from importlib import import_module

DEFAULT_BENCHMARKS = ["estimators", "sweep", "overhead", "steadiness"]


def main():
    names, sys.argv[1:] = sys.argv[1:] or DEFAULT_BENCHMARKS, []  # each benchmark reads sys.argv
    for name in names:
        print(f"\n## {name}\n", flush=True)
        import_module(f"benchmarks.{name}").main()


if __name__ == "__main__":
    main()
