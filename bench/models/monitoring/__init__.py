"""Checking an exported model on new rows: its scores and the drift of its inputs."""
