"""Print results as the Markdown tables of docs/performance.md."""


def print_row(*values):
    print("|", " | ".join(map(str, values)), "|", flush=True)


def print_header(*titles):
    print_row(*titles)
    print("|" + "---|" * len(titles))


def format_ratio(ratio):
    """Format a speedup as "2.5x" or "25x"."""
    return f"{ratio:.1f}x" if ratio < 10 else f"{ratio:.0f}x"
