"""What the process that `forked` copies has imported and prepared."""

import functools
import gc
import importlib
import io
import pkgutil

import httpcore2
import httpx2
from ruamel.yaml import YAML

import mc_hooks
from mc_hooks.base import words

for module in pkgutil.walk_packages(mc_hooks.__path__, "mc_hooks."):
    if not module.name.startswith(("mc_hooks.__main__", "mc_hooks.mcp", "mc_hooks.web")):
        importlib.import_module(module.name)
for name in (
    "anthropic",
    "anyio",
    "encodings.idna",
    "truststore",
    "tomllib",
    "jsonschema",
    "rich.console",
    "rich.table",
    "dateutil.parser",
    "pytest",
):
    importlib.import_module(name)
words.terms("two words")
YAML().dump(["true", "1.5", "2020-01-01", "~"], io.StringIO())  # It compiles patterns on first use.
httpcore2.default_ssl_context = functools.cache(httpcore2.default_ssl_context)
httpx2.Client(trust_env=False).close()  # Or each call to a scripted model reads every certificate.
gc.freeze()  # A collection in a copy would otherwise go through, and so copy, all of this.
