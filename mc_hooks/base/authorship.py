"""Telling what the user wrote from the other text that arrives under the user's name.

It goes by the text alone, so it works on a prompt and on a stored message alike. The prompt hook
imports it, so a pattern is compiled only when the text may need it.
"""

import re

_MACHINE_TAGS = (
    r"system[-_]reminder|system[-_]instructions?|(?:task|agent)-notification"
    r"|command-message|local-command-\w+|bash-input|bash-stdout|bash-stderr|ide_\w+"
    r"|user-prompt-submit-hook|teammate-message|hook_context|mc-hooks-memory"
)
_NOTICES = (
    "[Request interrupted by user",
    "Caveat: The messages below were generated",
    "This session is being continued from a previous conversation",
    "Operation stopped by hook:",
    "Stop hook feedback:",
    "Tool loaded.",
    "Full transcript available at:",
    "Read the output file to retrieve the result:",
)
_PLAN = "Implement the following plan:\n"
_FEEDBACK_ON_PLAN = "\nUser feedback on this plan:"
_QUESTION = r"(?ms)^\(Asked: (?:(?:(?!\n\(Asked: ).){0,2000}?[?？]\)|[^\n]{0,2000}?\))(?: |$)"
_FENCED_OR_QUOTED = r'(?ms)```.*?(?:```|\Z)|""".*?"""|^ {0,3}>[^\n]*'
_ANNOUNCED = (
    r"(?i)(\b(?:logs?|output|page|errors?|says|said|readme|e-?mail|pasted?)\b[^\n]{0,80}:)"
    r" *\n\n?(?:[^\n\0]++\n?)++"
)
_INTRODUCED = r"(?s)(:) *+\n\s*+(?![-*#] |\d+[.)] )[^\n]{250}.*"
"""A long paragraph under a colon, and all after it."""
_OUTPUT_LINE = r"""(?x)
    (?:\ {4}|\t)\s*+(?![-*]\ |\d+[.)]\ )\S                        # Indented, and not in a list.
  | \s*+(?:
      [$%❯⏺⎿│├└✓✗]\s | \S{1,40}@\S{1,40}\ .{0,80}[$%\#]\s         # A terminal.
    | [-=]{3}\s\S | @@\s | \{"                                    # A test, a diff or JSON.
    | \[?(?:\d{4}-\d\d-\d\d[T\ ]|\w{3}\ +\d+\ )?\d\d:\d\d:\d\d    # A time.
    | \[?(?:DEBUG|INFO|WARN|WARNING|ERROR|FATAL|FAIL|FAILED|PASS)\b
    | (?:[\w.]{0,80}(?:Error|Exception)|error|fatal|panic|remote|hint):\s | Traceback\ \(
    | \S{1,200}\.\w{1,8}:\d+:                                     # A compiler's message.
  )"""


def named(names: str) -> re.Pattern[str]:
    """The opening tags whose names match this pattern."""
    return re.compile(rf"<({names})(?: [^<>]{{0,300}})?>")


def without(opening: re.Pattern[str], text: str) -> str:
    """The text without those elements, in linear time."""
    kept, position, unclosed = [], 0, set()
    for tag in opening.finditer(text):
        if tag.start() < position or tag[1] in unclosed:
            continue
        if (end := text.find(f"</{tag[1]}>", tag.end())) < 0:
            unclosed.add(tag[1])  # Someone is talking about the tag.
            continue
        kept.append(text[position : tag.start()])
        position = end + len(tag[1]) + 3
    return "".join([*kept, text[position:]]).strip()


def without_machine_text(text: str) -> str:
    """Return the text without the notices and blocks that a program added."""
    if "<" in text:
        text = without(named(_MACHINE_TAGS), text)
    text = text.strip()
    return "" if text.startswith(_NOTICES) else text


def without_preamble(text: str) -> str:
    """A plan from its title on, without the words that every plan starts with."""
    return text.removeprefix(_PLAN)


def own_words(text: str) -> str:
    """What the user wrote: no machine text, no plan or question of Claude's, and nothing pasted."""
    text = without_machine_text(text.replace("\r\n", "\n"))
    if text.startswith(_PLAN):
        text = text.partition(_FEEDBACK_ON_PLAN)[2]
    if "(Asked: " in text:
        text = re.sub(_QUESTION, "", text)
    if "<pasted" in text:
        text = without(named(r"pasted\w*"), text)
    if "\n" in text or "```" in text or text.startswith(">"):
        # The NUL marks where a fenced paste was, so that the words after it are not taken for it.
        text = _without_output(re.sub(_FENCED_OR_QUOTED, "\0", text))
        text = re.sub(_INTRODUCED, r"\1", text)
        text = re.sub(_ANNOUNCED, r"\1\n", text).replace("\0", "")
    return text.strip()


def _without_output(text: str) -> str:
    """Drop all from the first line of output to the last: logs have plain sentences in them too."""
    lines, is_output = text.split("\n"), re.compile(_OUTPUT_LINE).match
    if output := [at for at, line in enumerate(lines) if is_output(line)]:
        lines[output[0] : output[-1] + 1] = ["\0"]
    return "\n".join(lines)
