"""What is stored from a transcript, whatever happens to the file."""

import json
import shutil

import pytest

from tests.kit import Chat, home, section, sql


def stored(kind="message"):
    return [c for (c,) in sql("SELECT content FROM observations WHERE kind = ? ORDER BY seq", kind)]


def test_tool_activity_is_stored_by_kind_and_cut_to_size(mc, chat):
    chat.tool("Bash", {"command": "make test"}, "Exit code 2\nboom\n" + "x" * 9000, failed=True)
    chat.tool("Edit", {"file_path": "a.py", "old_string": "1 / 2", "new_string": "1 // 2"})
    chat.tool("Read", {"file_path": "b.py"}, "the file's text")
    chat.tool("Bash", {"command": "make test"}, "ok")
    mc("extract", chat.path)
    assert stored("command") == ["$ make test\nexit code 2", "$ make test\nexit code 0\nok"]
    assert stored("file_diff") == ["Edit a.py\n- 1 / 2\n+ 1 // 2"]
    assert stored("tool_call") == ["Read b.py"]
    [error] = stored("error")
    assert error.startswith("make test\nboom")
    assert len(error) < 1600
    [hit] = mc.json("search", "boom")
    assert (hit["provenance"]["exit_code"], hit["provenance"]["file"]) == (2, str(chat.path))


def test_machine_text_is_left_out_and_the_users_words_are_found(mc, chat):
    rejected = "The user doesn't want to proceed. The reason for the rejection:  use pnpm"
    chat.user("<system-reminder>machine</system-reminder>mine")
    chat.user("<command-name>/go</command-name><command-args>my arguments</command-args>")
    chat.user("machine", isMeta=True).user("machine", isSidechain=True)
    chat.user("machine", isCompactSummary=True).user("[Request interrupted by user]")
    queued = {"type": "queued_command", "commandMode": "prompt", "prompt": "typed meanwhile"}
    chat.write(chat.line("attachment", None, attachment=queued))
    chat.tool("Bash", {"command": "npm i"}, rejected, failed=True)
    chat.user([{"type": "tool_result"}], toolUseResult={"answers": {"Which?": "Both"}})
    chat.write(chat.line("assistant", "API Error", isApiErrorMessage=True))
    mc("extract", chat.path)
    assert stored() == [
        "mine",
        "/go my arguments",
        "typed meanwhile",
        "use pnpm",
        "(Asked: Which?) Both",
    ]
    assert stored("command") == []


def test_a_call_and_its_result_may_come_in_different_runs(mc, chat):
    call, result = chat.tool("Bash", {"command": "ls"}, "a").path.read_bytes().splitlines(True)
    chat.path.write_bytes(call)
    mc("extract", chat.path)
    mc("extract", chat.write(result).path)
    assert stored("command") == ["$ ls\nexit code 0\na"]


def test_odd_lines_cost_nothing_else(mc, chat):
    chat.write(b"\xef\xbb\xbf").user("bom")
    chat.write(chat.line("user", "crlf").replace(b"\n", b"\r\n"))
    chat.write(chat.line("user", "a@b").replace(b"@", "\u2028".encode()))
    chat.write(chat.line("user", "c@d").replace(b"@", b"\xff"))
    chat.user("e\ud800f\0g").write(b'\n[1]\n7\n"x"\n{broken\n{"type": "new-kind"}\n')
    chat.write(b'{"type": "user", "message": 5}\n' + b"[" * 100_000 + b"\n").user("end")
    mc.hook(chat.event())
    assert stored() == ["bom", "crlf", "a\u2028b", "c\ufffdd", "e\ufffdf g", "end"]


def test_a_line_past_the_limit_is_skipped_and_counted(mc, chat):
    image = {"type": "image", "source": {"data": "A" * 6_000_000}}
    chat.user([image, {"type": "text", "text": "see this"}]).user("x" * 34_000_000).user("after")
    mc("extract", chat.path)
    assert (stored(), mc.json("status")["skipped"]) == (["see this", "after"], 1)
    assert "Skipped" in mc("status").stdout


def test_a_half_written_line_waits(mc, chat):
    line = chat.line("user", "whole")
    mc("extract", chat.user("first").write(line[:50]).path)
    mc("extract", chat.write(line[50:]).path)
    assert (stored(), mc.json("status")["skipped"]) == (["first", "whole"], 0)


def test_a_broken_line_is_counted_once_and_blank_lines_are_not(mc, chat):
    call, result = chat.tool("Bash", {"command": "ls"}, "a").path.read_bytes().splitlines(True)
    chat.path.write_bytes(call + b'{"type": "user", "mess\n\r\n \n\xef\xbb\xbf\nnot JSON\n')
    mc("extract", chat.assistant("Running.").path)
    mc("extract", chat.write(result).path)  # It reads on from the call, so it meets them again.
    assert (stored("command"), mc.json("status")["skipped"]) == (["$ ls\nexit code 0\na"], 2)
    assert f"{chat.path}: skipped 2 line(s): not JSON" in (home() / "errors.log").read_text()


def test_provenance_is_stored_short_and_shown_whole(mc, chat):
    chat.user("Find the walrus.").tool("Grep", {"pattern": "walrus", "path": "src/zoo"})
    mc("extract", chat.path)
    said, call = (json.loads(line)["uuid"] for line in chat.path.read_text().splitlines()[:2])
    arguments = {"pattern": "walrus", "path": "src/zoo"}
    whole = [
        {"file": str(chat.path), "uuid": said, "role": "user"},
        {"file": str(chat.path), "uuid": call, "tool": "Grep", "paths": ["src/zoo"]}
        | {"arguments": arguments},
    ]
    hits = sorted(mc.json("search", "walrus"), key=lambda hit: hit["kind"])
    assert [hit["provenance"] for hit in hits] == whole
    exported = map(json.loads, mc("export").stdout.splitlines())
    assert [each["provenance"] for each in exported if "provenance" in each] == whole
    raw = str(sql("SELECT provenance FROM observations"))
    assert (raw.count(chat.session), raw.count("src/zoo")) == (0, 1)
    mc("forget", hits[1]["id"], "--yes")
    assert mc.json("show", hits[1]["id"])["provenance"] == {"file": str(chat.path), "uuid": call}


def truncate(chat):
    chat.path.write_bytes(b"")


def replace_with_longer(chat):
    chat.path.write_bytes(chat.line("user", "new") + b"\n" * 5000)
    return "replaced"


def move(chat):
    chat.path = chat.path.rename(chat.path.parent.parent / chat.path.name)


def fork(chat):
    chat.path, chat.session = shutil.copy(chat.path, chat.path.with_name("fork.jsonl")), "fork"


def lose_cursor(chat):
    sql("DELETE FROM transcripts")


def move_cursor_ahead(chat):
    sql("UPDATE transcripts SET offset = offset + 40, resume = resume + 40")


@pytest.mark.parametrize(
    "mishap", [truncate, replace_with_longer, move, fork, lose_cursor, move_cursor_ahead]
)
def test_no_gap_and_no_duplicate_after(mc, chat, model, mishap):
    mc("extract", chat.user("old").path)
    if not mishap(chat):
        chat.user("new")
    mc.hook(chat.event())
    assert stored() == ["old", "new"]
    assert [section(prompt) for prompt in model.prompts] == ["USER: old", "USER: new"]


def test_a_file_in_no_known_format_is_named_and_the_rest_goes_on(mc, shop):
    chat = Chat(shop).turn("We decided to use tabs everywhere.")
    (chat.path.parent / "a.txt").write_text("A shopping list")
    assert "a.txt is in no known" in mc("extract", chat.path.parent, code=1).stderr
    assert len(mc.contents()) == 1
    assert "nowhere.jsonl" in mc("extract", "nowhere.jsonl", code=1).stderr
