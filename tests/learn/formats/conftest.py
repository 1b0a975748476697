import pytest

from tests.learn.formats.samples import events_of


@pytest.fixture
def read(tmp_path):
    """Saves content, and gives its events after checking its format."""

    def read(content, expected=None, name="chat.txt"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        found, events = events_of(path)
        assert found == (expected or found)
        return events

    return read
