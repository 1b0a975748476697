"""The use cases. The command line, the console, MCP and `Client` call `App`, and nothing below it.

Each method imports what it needs when it is called, so that a command loads only its own part.
"""

from mc_hooks.app.config import Configuring
from mc_hooks.app.correcting import Correcting
from mc_hooks.app.erasing import Erasing
from mc_hooks.app.learning import Learning
from mc_hooks.app.reading import Reading
from mc_hooks.app.setup import Setup
from mc_hooks.app.sharing import Sharing
from mc_hooks.app.vault import Vault
from mc_hooks.app.writing import Writing


class App(Learning, Writing, Reading, Correcting, Erasing, Sharing, Vault, Setup, Configuring):
    """`with App() as app:` reads the settings once, and opens the store when it is first needed."""
