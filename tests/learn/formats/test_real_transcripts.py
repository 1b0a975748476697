"""Published transcripts of every format, through `mc-hooks extract`."""

import json

from tests.kit import SHARED, needs

REAL = SHARED / "real"


@needs(REAL.exists(), "../shared/real")
def test_each_meets_its_expectations_and_is_paid_for_once(mc, model):
    expected = json.loads((REAL / "expected.json").read_text())
    assert len(expected) >= 19
    for name, wanted in expected.items():
        model.requests.clear()
        mc("extract", REAL / name)
        sent = "\n".join(model.prompts)
        assert [text for text in wanted["must_reach_model"] if text not in sent] == [], name
        assert [text for text in wanted["must_not_reach_model"] if text in sent] == [], name
    model.requests.clear()
    mc("extract", *(REAL / name for name in expected))
    assert model.requests == []
