"""What the process that `forked` copies has imported."""

import importlib
import pkgutil

import mc_hooks

for module in pkgutil.walk_packages(mc_hooks.__path__, "mc_hooks."):
    if not module.name.startswith(("mc_hooks.__main__", "mc_hooks.mcp", "mc_hooks.web")):
        importlib.import_module(module.name)
for name in (
    "anthropic",
    "httpx2",
    "jsonschema",
    "rich.console",
    "rich.table",
    "dateutil.parser",
    "pytest",
):
    importlib.import_module(name)
