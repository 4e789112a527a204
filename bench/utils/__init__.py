"""Errors, files, formatting, redaction, plug-ins, splitting and type aliases."""
