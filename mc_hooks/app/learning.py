"""Capturing conversation, and extracting memories from it."""

from mc_hooks.app.core import Core


class Learning(Core):
    pass
