"""Looking things up."""

from mc_hooks.app.core import Core


class Reading(Core):
    pass
