"""Installing, configuring and checking."""

from mc_hooks.app.core import Core


class Setup(Core):
    pass
