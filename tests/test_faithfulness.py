import pytest

from modeling_quisg.faithfulness import choose_reply, unsupported

PASSAGE = (
    "Rewiring costs €42 and takes 8 days, from 12 May at 08:30. Write to care@example.com or see https://example.com/a."
)
SOURCES = [PASSAGE, "Wrenhollow lamps", "I'm Ana. What does it cost?"]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Yes Ana, it'll cost €42, and I don't think Wrenhollow can take more than 8 days.", []),
        ("Please see https://example.com/a, or write to care@example.com.", []),
        ("It costs 42.", []),
        ("It costs €4.", ["€4"]),
        ("It costs $42 or €8.", ["$42", "€8"]),
        ("It takes 8.30 days, or nine.", ["8.30", "nine"]),
        ("From 12 June, or 12/05.", ["June", "12/05"]),
        ("See https://example.com/b or example.org", ["https://example.com/b", "example.org"]),
        ("Write to help@example.com", ["help@example.com"]),
        ("You can ask Will.", ["Will"]),
        ("DMV can help with your vehicle.", ["DMV", "vehicle"]),
    ],
)
def test_what_the_sources_lack_is_found(reply, expected):
    assert unsupported(reply, SOURCES) == expected


def test_the_next_beam_is_taken_and_then_the_passage():
    bad = ["It costs €50.", "", "It costs €42 and", "it costs €42 it costs €42 it costs €42 it costs €42"]
    assert choose_reply([*bad, "it costs €42 ,"], PASSAGE, SOURCES) == "It costs €42."
    assert choose_reply(bad, PASSAGE, SOURCES) == PASSAGE
    assert choose_reply(["do you have lamps"], PASSAGE, SOURCES) == "Do you have lamps?"
