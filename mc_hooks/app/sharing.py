"""Moving memory to files, to other machines and to a team."""

from mc_hooks.app.core import Core


class Sharing(Core):
    pass
