"""What the process that `forked` copies has imported."""

import gc
import importlib
import pkgutil

import mc_hooks
from mc_hooks.base import secrets

for module in pkgutil.walk_packages(mc_hooks.__path__, "mc_hooks."):
    if not module.name.startswith(("mc_hooks.__main__", "mc_hooks.mcp", "mc_hooks.web")):
        importlib.import_module(module.name)
for name in (
    "anthropic",
    "anyio",
    "httpcore2",
    "httpx2",
    "truststore",
    "tomllib",
    "jsonschema",
    "rich.console",
    "rich.table",
    "dateutil.parser",
    "pytest",
):
    importlib.import_module(name)
secrets.hints_in("")  # This compiles the mask's largest pattern.
gc.freeze()  # A collection in a copy would otherwise go through, and so copy, all of this.
