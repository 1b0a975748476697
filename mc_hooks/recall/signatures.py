"""Recognising an error when it comes again with other paths, line numbers and ids."""

import re

_MAX_LINES = 4
_ERROR_WORDS = (
    r"error|exception|fatal|panic|fail|denied|refused|not found|no such|cannot|can't|could not"
    r"|unable|invalid|missing|undefined|timed? ?out|unknown|already"
)
_SAYS_NOTHING = (
    r"traceback|\W*\d+ (?:failed|errors?|tests?)|\W*(?:failures|errors|fail|failed)\W*$"
    r"|(?:error:? )?(?:exit (?:code|status)|command failed|process completed|could not compile"
    r"|aborting due)|make(?:\[\d+\])?: \*\*\*|npm (?:err!|error) (?:code|errno|a complete log)"
    r"|found \d+ error|tests?(?: suites)?: |raise |at |file \""
)
_VARYING = (
    (r"\x1b\[[0-9;]*m", ""),
    (r"[^\s'\"(]*[/\\][^\s'\")]*", " "),  # Paths.
    (r"\b[\w.-]+\.[a-z]{1,4}(?=[:(]\d)", " "),  # A file before its line number.
    (r"\b(?![a-z]{1,3}\d{3,5}\b)[\w-]*\d[\w-]*", " "),  # Numbers and ids, but not TS2345.
    (r"[\W_]+", " "),
)


def error_lines(output: str) -> list[str]:
    """Return the first and the last few lines that say what went wrong."""
    lines = [
        line.strip()[:300]
        for line in (output[:20_000] + "\n" + output[20_000:][-20_000:]).split("\n")
    ]
    lines = [line for line in lines if line and not re.match(_SAYS_NOTHING, line, re.IGNORECASE)]
    errors = list(dict.fromkeys(line for line in lines if re.search(_ERROR_WORDS, line.lower())))
    half = _MAX_LINES // 2
    return errors[:half] + errors[half:][-half:] or lines[-1:]


def of(output: str) -> list[str]:
    """Return the error lines without paths and numbers, last first. One word is too little."""
    found = []
    for line in reversed(error_lines(output)):
        line = line.lower()
        for pattern, replacement in _VARYING:
            line = re.sub(pattern, replacement, line)
        if len(line.split()) > 1:
            found.append(line.strip())
    return list(dict.fromkeys(found))
