import pytest

from modeling_quisg.speakers import Roster

SPEAKERS = ["Inés Marlowick", "tobin_a", "Will", "Grad F", "Grad E", "Project Manager", "Ross Geller", "Monica Geller"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("What did Inés Marlowick say?", [("Inés Marlowick", "Inés Marlowick")]),
        ("what is ines's plan", [("ines", "Inés Marlowick")]),
        ("Did INES ask @tobin?", [("INES", "Inés Marlowick"), ("tobin", "tobin_a")]),
        ("Who will book the room?", []),
        ("Will they ask Will?", [("Will", "Will")]),
        ("What did Grad F want?", [("Grad F", "Grad F")]),
        ("What did the project manager tell Ross?", [("project manager", "Project Manager"), ("Ross", "Ross Geller")]),
        ("Did Ross like the project?", [("Ross", "Ross Geller")]),
        ("Where is Mr Geller?", [("Geller", "Ross Geller"), ("Geller", "Monica Geller")]),
        ("Who crossed the road?", []),
    ],
)
def test_names_match_the_roster(text, expected):
    found = Roster([None, *SPEAKERS]).mentions(text)
    assert [(text[m.start : m.end], SPEAKERS[m.person]) for m in found] == expected
