"""The `evenhand` command."""

from .commands import command, main

__all__ = ["command", "main"]
