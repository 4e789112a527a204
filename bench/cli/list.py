"""`bench list`: show the options of each axis."""

import argparse

from bench.utils.config_groups import CONFIG_GROUPS, list_group_options


def main(arguments: list[str]) -> int:
    groups = (*CONFIG_GROUPS, "experiment")
    parser = argparse.ArgumentParser("bench list", description="Show the options of each axis.")
    parser.add_argument("group", nargs="?", choices=groups)
    selected_group = parser.parse_args(arguments).group
    for group in [selected_group] if selected_group else groups:
        print(group)
        for name, description in list_group_options(group).items():
            print(f"  {name:19} {description}")
    return 0
