import os
import shutil
import signal
import sys
import time
from pathlib import Path

import pytest
from hypothesis import settings

from tests.kit import Chat, Model, User, make_repo

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(wrapper=True)
def pytest_xdist_auto_num_workers():
    """One more than there are cores, because tests also wait: for the disk, servers and agents."""
    return (yield) + 1


def pytest_collection_modifyitems(config, items):
    """Start each worker's share with its part of the slow tests, so that none runs last alone."""
    workers = getattr(config, "workerinput", {}).get("workercount", 1)
    slow = [item for item in items if item.get_closest_marker("slow")]
    quick = [item for item in items if not item.get_closest_marker("slow")]
    items.clear()
    for left in range(workers, 0, -1):
        share = (len(slow) + len(quick)) // left  # As xdist divides them.
        first = slow[::left][:share]
        slow = [item for item in slow if item not in first]
        items += first + quick[: share - len(first)]
        del quick[: share - len(first)]


@pytest.fixture(scope="session")
def safe_path(tmp_path_factory):
    """Our commands and a few tools, and never a `claude`."""
    folder = tmp_path_factory.mktemp("bin")
    for tool in ("git", "sh", "bash", "env", "cat", "sleep"):
        if found := shutil.which(tool):
            (folder / tool).symlink_to(found)
    for command in ("mc-hooks", "mc-hook-observe", "mc-hook-recall"):
        (folder / command).symlink_to(Path(sys.executable).with_name(command))
    return str(folder)


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch, safe_path):
    """No test can reach this machine's own Claude Code, settings, keys or a hosted model."""
    for name in list(os.environ):
        if not name.startswith("PYTEST_"):
            monkeypatch.delenv(name)
    for folder in ("home", "elsewhere"):
        (tmp_path / folder).mkdir()
    for name, value in {
        "HOME": str(tmp_path / "home"),
        "PATH": safe_path,
        "LANG": "C.UTF-8",
        "TZ": "UTC",
        "ANTHROPIC_BASE_URL": "http://127.0.0.1:9",
        "ANTHROPIC_API_KEY": "dummy",
        "MC_HOOKS_LLM_BACKEND": "rules",
    }.items():
        monkeypatch.setenv(name, value)
    time.tzset()
    monkeypatch.chdir(tmp_path / "elsewhere")
    assert shutil.which("claude") is None


@pytest.fixture
def shop(tmp_path):
    """A git repository, on main."""
    return make_repo(tmp_path / "shop")


@pytest.fixture
def mc(shop):
    """Someone with the installed commands, standing in `shop`."""
    user = User(shop)
    yield user
    user.wait_for_workers()


@pytest.fixture
def real_hooks(mc):
    """Every hook of `mc` starts the ordinary way, and detaches its worker."""
    mc.real_hooks = True


@pytest.fixture
def chat(shop):
    """A Claude Code session in `shop`."""
    return Chat(shop)


@pytest.fixture
def model(monkeypatch):
    """A scripted model as the back end. The openai one starts fastest; `use` picks another."""
    with Model(monkeypatch) as server:
        server.use("openai")
        yield server


@pytest.fixture(scope="session")
def server():
    """A PostgreSQL server. Mark its tests with `needs_postgres`."""
    from tests import postgres

    with postgres.running() as started:
        yield started
