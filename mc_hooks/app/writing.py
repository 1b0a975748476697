"""What people, agents and programs write on purpose."""

from mc_hooks.app.core import Core


class Writing(Core):
    pass
