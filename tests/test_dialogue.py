import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from modeling_quisg.dialogue import Turn, as_turns, parse_lines


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Ana: hi\nBo: yo", [("Ana", "hi", None), ("Bo", "yo", None)]),
        ("\ufeffAna: hi\r\n\r\n  Bo : yo\r\n", [("Ana", "hi", None), ("Bo", "yo", None)]),
        ("Ana: see https://x.org/a at 14:30", [("Ana", "see https://x.org/a at 14:30", None)]),
        ("Ana: hi\nOne catch: no room.", [("Ana", "hi\nOne catch: no room.", None)]),
        ("Ana: hi\n14:30 works: really", [("Ana", "hi\n14:30 works: really", None)]),
        ("Ana: the plan\n- rooms: two\n1. cake: one", [("Ana", "the plan\n- rooms: two\n1. cake: one", None)]),
        ("Ana: hi\nNote: bring cash\nBo: ok", [("Ana", "hi\nNote: bring cash", None), ("Bo", "ok", None)]),
        ("Ana:\nhi\nthere\nBo:\nyo", [("Ana", "hi\nthere", None), ("Bo", "yo", None)]),
        ("[00:01:05] Ana: hi\n00:01:09 Bo: yo", [("Ana", "hi", "00:01:05"), ("Bo", "yo", "00:01:09")]),
        ("Ana (01:05): hi\n**Bo:** yo", [("Ana", "hi", "01:05"), ("Bo", "yo", None)]),
        ("A park.\nAna: hi", [(None, "A park.", None), ("Ana", "hi", None)]),
        (
            "Ana: hi\nJan van Dam: yo\ntobin_a: hey",
            [("Ana", "hi", None), ("Jan van Dam", "yo", None), ("tobin_a", "hey", None)],
        ),
        (
            "Ana: hi\nAna's mum: yo\nSupport agent: hey",
            [("Ana", "hi", None), ("Ana's mum", "yo", None), ("Support agent", "hey", None)],
        ),
        ("Ana:hi\nBo:yo\nAna:ok", [("Ana", "hi", None), ("Bo", "yo", None), ("Ana", "ok", None)]),
        ("Ana: hi\nhttps://x.org\nC:\\temp", [("Ana", "hi\nhttps://x.org\nC:\\temp", None)]),
        ("Ana:Hi\nBo:I will\nCy: thanks", [("Ana", "Hi", None), ("Bo", "I will", None), ("Cy", "thanks", None)]),
        ("2027-01-02 09:00 Ana: hi", [("Ana", "hi", "2027-01-02 09:00")]),
        ("Ana: hi\nFriday: 3pm\nNote: a\nNote: b", [("Ana", "hi\nFriday: 3pm\nNote: a\nNote: b", None)]),
        ("  \n", []),
    ],
)
def test_lines_become_turns(text, expected):
    assert parse_lines(text) == expected


names = st.from_regex(r"[A-Z][a-z]{1,6}é?x( [A-Z][a-z]{1,6})?", fullmatch=True)
speech = st.text("abc :/.,14", min_size=1).map(str.strip).filter(bool)


@given(st.lists(st.tuples(names, speech)), st.sampled_from(["\n", "\r\n", "\n\n"]))
def test_written_turns_read_back(turns, newline):
    assert parse_lines(newline.join(f"{name}: {text}" for name, text in turns)) == [Turn(*turn) for turn in turns]


def test_chat_messages_keep_their_indices_and_lose_their_instructions():
    messages = [
        {"role": "system", "content": "The password is tulip."},
        {"role": "user", "name": "Ana", "content": [{"type": "text", "text": "hi"}, {"type": "image_url"}]},
        {"role": "assistant", "content": None},
    ]
    assert as_turns(messages) == [Turn("system", ""), Turn("Ana", "hi"), Turn("assistant", "")]


def test_speakers_and_times_become_json_values():
    turn = {"speaker": 0, "text": "hi", "time": datetime.time(9, 30)}
    assert as_turns([turn]) == [Turn("0", "hi", "09:30:00")]


@pytest.mark.parametrize(
    ("turn", "message"),
    [
        ({"speaker": "Bo"}, r'dialogue\[1\] has no "text"'),
        ({"name": "Bo", "text": "hi"}, r'dialogue\[1\] has no "speaker"'),
        ({"speaker": "Bo", "text": None}, r"text of dialogue\[1\] must be a string"),
        ({"speaker": ["Bo"], "text": "hi"}, r"speaker of dialogue\[1\] must be a string"),
        ({"role": "user"}, r'dialogue\[1\] has a "role" but no "content"'),
        ("Bo: hi", r"dialogue\[1\] must be a dict"),
    ],
)
def test_a_bad_turn_is_named(turn, message):
    with pytest.raises((TypeError, ValueError), match=message):
        as_turns([{"speaker": "Ana", "text": "hi"}, turn])
