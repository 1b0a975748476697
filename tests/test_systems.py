"""Windows' own Python under Wine, and a simulation of what sets macOS apart."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.kit import OUTSIDE, ROOT, Chat, files_holding, home, make_repo, needs
from tests.machines import Machine

UV, WINE, WINESERVER, LD = (
    shutil.which(tool, path=OUTSIDE["PATH"]) for tool in ("uv", "wine", "wineserver", "ld")
)
UNSHARE, MOUNT = (shutil.which(tool, path=OUTSIDE["PATH"]) for tool in ("unshare", "mount"))
needs_unshare = needs(UNSHARE and MOUNT, "unshare and mount")
PIN = "The door code of the office is zebra4471."
CACHE = Path(OUTSIDE.get("XDG_CACHE_HOME") or Path.home() / ".cache")
WINDOWS = CACHE / "mc-hooks-ci" / "windows-python"
RANDOM_DLL = "LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n"
"""Wine 8 lacks this library, which the wheels that are written in Rust need."""


@pytest.fixture
def wine(tmp_path):
    """Run a Windows program on a new drive C, and return what it printed."""
    environment = os.environ | {
        "PATH": os.defpath,
        "WINEPREFIX": str(tmp_path / "wine"),
        "WINEDEBUG": "-all",
        # These would offer downloads, add menus or open a debugger.
        "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe,winedbg.exe=",
    }

    def run(*command):
        done = subprocess.run([WINE, *command], env=environment, input=b"", capture_output=True)
        assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")
        return done.stdout.decode()

    (tmp_path / "wine").mkdir()
    # Wine's services stay, and would hold open any pipe that they were started with.
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    subprocess.run([WINESERVER, "-p60"], env=environment, check=True, **quiet)
    try:
        subprocess.run([WINE, "winecfg", "-v", "win10"], env=environment, check=True, **quiet)
        (tmp_path / "random.def").write_text(RANDOM_DLL)
        library = tmp_path / "wine/drive_c/windows/system32/bcryptprimitives.dll"
        link = [LD, "-m", "i386pep", "--shared", "-e", "0", "-o", library, tmp_path / "random.def"]
        if not library.exists():
            subprocess.run(link, check=True)
        yield run
    finally:
        for ending in ("--kill", "--wait"):
            subprocess.run([WINESERVER, ending], env=environment)
        shutil.rmtree(tmp_path / "wine")  # It takes 700 MB.


@pytest.mark.slow
@needs(UV and WINE and LD and WINDOWS.exists(), "uv, Wine, ld and a run of .ci/windows-python")
def test_the_wheel_works_on_windows(wine, tmp_path):
    subprocess.run(
        [UV, "build", "-q", "--wheel", "-o", tmp_path], cwd=ROOT, env=OUTSIDE, check=True
    )
    [wheel], [pip] = tmp_path.glob("*.whl"), WINDOWS.glob("Lib/ensurepip/_bundled/pip-*.whl")
    python = r"C:\my tools\Scripts\python.exe"
    wine(
        WINDOWS / "python.exe",
        "-m",
        "venv",
        "--system-site-packages",
        "--without-pip",
        r"C:\my tools",
    )
    wine(python, f"Z:{pip}/pip", "install", "--no-index", "--no-deps", "--no-compile", f"Z:{wheel}")
    assert "ok on win32: other_tools" in wine(python, f"Z:{ROOT}/tests/journey.py")


def with_second_spelling(folder, other, *command):
    """Run a command where two paths lead to one folder, and neither is a link."""
    other.mkdir(exist_ok=True)
    script = f'{MOUNT} --bind "$1" "$2" && shift 2 && exec "$@"'
    unshared = [UNSHARE, "-rm", "sh", "-c", script, "sh", folder, other, *command]
    return subprocess.run(unshared, capture_output=True, text=True)


def shut_out_of(folder, *command, cwd=None):
    """Run a command that may not read a folder. In a user namespace, that holds for root too."""
    folder.chmod(0)
    try:
        return subprocess.run([UNSHARE, "-U", *command], cwd=cwd, capture_output=True, text=True)
    finally:
        folder.chmod(0o700)


@needs_unshare
@pytest.mark.parametrize(("on_disk", "typed"), [("Clients", "clients"), ("Cafe\u0301", "Caf\xe9")])
def test_a_folder_is_off_however_it_was_spelt(mc, tmp_path, on_disk, typed):
    inside = make_repo(tmp_path / on_disk / "acme")
    chat = Chat(inside).turn(f"Remember that {PIN}")
    script = 'mc-hooks config disable "$0" && mc-hooks extract "$1"'
    spellings = tmp_path / on_disk, tmp_path / typed
    done = with_second_spelling(*spellings, "sh", "-c", script, spellings[1], chat.path)
    assert (done.returncode, files_holding("zebra4471")) == (0, [])


@needs_unshare
def test_a_folder_that_cannot_be_read_stays_off_and_stays_the_same_project(mc, tmp_path):
    client = make_repo(tmp_path / "Documents" / "acme", "https://example.com/acme/app")
    mc("config", "disable", client)
    for folder in (client, client.parent):
        chat = Chat(client).turn(f"Remember that {PIN}")
        done = shut_out_of(folder, "mc-hooks", "extract", chat.path)
        assert (done.returncode, files_holding("zebra4471")) == (0, [])
    mc("config", "enable", client)
    assert mc.json("config")["disabled-projects"] == []


def test_a_files_memory_comes_in_any_letter_case_and_form_of_accents(mc):
    mc("remember", rule := "Amounts in src/Caf\xe9.py are whole cents.")
    for name in ("SRC/caf\xe9.py", "src/Cafe\u0301.py"):
        given = {"file_path": str(mc.folder / name)}
        assert rule in mc.recall("PreToolUse", session=name, tool_name="Edit", tool_input=given)


@needs_unshare
@pytest.mark.parametrize("closed", [".", "hub", "hub/mc-hooks"])
def test_a_hub_that_cannot_be_read_is_not_taken_for_an_empty_one(mc, tmp_path, closed):
    (drive := tmp_path / "drive").mkdir()
    mc("sync", "setup", drive / "hub", "--yes")
    [before] = mc.json("sync", "status")["hubs"]
    done = shut_out_of(drive / closed, "mc-hooks", "sync", "--json")
    [after] = json.loads(done.stdout)["hubs"]
    assert (done.returncode, after["synced"]) == (1, before["synced"])
    assert "Permission denied" in after["error"]


@needs_unshare
def test_forget_names_a_folder_of_the_vault_that_it_cannot_read(mc):
    mc("remember", PIN)
    note = next(path for path in (home() / "vault").glob("*/**/*.md") if PIN in path.read_text())
    command = "mc-hooks", "forget", mc.id_of(PIN), "--json"
    done = shut_out_of(note.parent, *command, cwd=mc.folder)
    assert str(note.parent) in json.loads(done.stdout)["still_in"]


def test_files_that_icloud_has_not_downloaded_are_waited_for(tmp_path):
    hub, laptop, desktop = tmp_path / "icloud", Machine(tmp_path / "a"), Machine(tmp_path / "b")
    pin = laptop.remember(PIN)
    laptop("sync", "setup", hub, "--yes")
    files = {file: file.read_bytes() for file in hub.glob("*/*/*")}
    placeholders = {file.with_name(f".{file.name}.icloud") for file in files}
    for file in files:
        file.rename(file.with_name(f".{file.name}.icloud")).write_bytes(b"bplist00")

    assert "no key" in desktop("sync", "setup", hub, "--yes", code=1).stderr
    desktop.join(hub, laptop)
    assert "iCloud has not downloaded it" in str(desktop.sync()["waiting"])
    assert laptop.sync()["waiting"] == []
    assert set(hub.glob("*/*/*")) == placeholders

    laptop("forget", pin)
    assert list(hub.glob("*/*/.changes*")) == []
