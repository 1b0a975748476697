"""Correcting, reviewing, forgetting and masking."""

from mc_hooks.app.core import Core


class Correcting(Core):
    pass
