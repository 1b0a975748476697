"""What ties a memory to a command, an error or other words."""

from tests.kit import item

RULE = "Commit messages start with the ticket number."


def run(mc, command):
    return mc.recall("PreToolUse", tool_name="Bash", tool_input={"command": command})


def test_a_memory_for_which_the_model_names_no_command_has_no_tie(mc, chat, model):
    model.reply = {"decisions": [item(RULE, commands=[], paths=[])]}
    mc("extract", chat.turn(RULE).path)
    assert (mc.contents(), run(mc, "git commit")) == ([RULE], "")


def test_a_memory_for_which_the_model_names_no_path_has_no_tie(mc, chat, shop, model):
    note = "Release branches are named shop/<version>."
    model.reply = {"decisions": [item(note, commands=[], paths=[])]}
    mc.hook(chat.turn(note).event())
    read = {"file_path": str(shop / "src" / "shop" / "cart.py")}
    assert (mc.contents(), mc.recall("PreToolUse", tool_name="Read", tool_input=read)) == (
        [note],
        "",
    )


def test_a_lesson_from_a_failure_comes_before_the_command_and_when_it_fails_again(mc, chat, model):
    lesson, error = "Quote paths with brackets.", "zsh: no matches found: src/[id]/page.tsx"
    chat.user("Stage the page.")
    chat.tool("Bash", {"command": "git add src/[id]/page.tsx"}, f"Exit code 1\n{error}", True)
    chat.tool("Bash", {"command": "git add 'src/[id]/page.tsx'"})
    model.reply = {"lessons": [item(lesson, error, commands=["git add"])]}
    mc("extract", chat.assistant("It is staged.").path)
    assert lesson in run(mc, "git add .")
    again = "Exit code 1\nzsh: no matches found: app/[slug]/layout.tsx"
    assert lesson in mc.recall("PostToolUseFailure", session="next", tool_name="Bash", error=again)


def test_rewording_a_memory_keeps_its_cues(mc, chat, model):
    old, new = "Orders live in PostgreSQL 15.", "Orders live in PostgreSQL 16."
    model.reply = {"facts": [item(old, cues="database, schema")]}
    mc("extract", chat.turn(old).path)
    mc("edit", mc.id_of(old), "--content", new)
    assert [hit["content"] for hit in mc.json("search", "schema", "--only", "memories")] == [new]


def test_a_minor_note_comes_on_a_command_only_if_the_model_tied_it(mc, chat, model):
    aside = "Cutting commit messages by bytes breaks accents."
    tied = item(RULE, importance=3, commands=["git commit"])
    model.reply = {"lessons": [item(aside, importance=4), tied]}
    mc("extract", chat.turn(f"{aside} {RULE}").path)
    context = run(mc, "git commit")
    assert RULE in context and aside in mc.contents() and aside not in context


def test_a_minor_note_does_not_come_with_its_file(mc, chat, shop, model):
    minor, major = "The footer's year is hard-coded.", "The footer must name the licence."
    notes = [item(text, paths=["footer.py"], importance=n) for text, n in ((minor, 4), (major, 5))]
    model.reply = {"facts": notes}
    mc.hook(chat.turn(f"{minor} {major}").event())
    read = {"file_path": str(shop / "footer.py")}
    context = mc.recall("PreToolUse", tool_name="Read", tool_input=read)
    assert (minor in context, major in context) == (False, True)
