import pytest

from modeling_quisg.faithfulness import choose_reply, row_in_words, unsupported, without_stray_verdict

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


@pytest.mark.parametrize(
    ("reply", "source", "passes"),
    [
        ("The fee is €42.", "Fees: 42 €", True),
        ("Ask help@x.example", "<help@x.example> or **help@x.example**", True),
        ("From 9 to 5.", "9-5", True),
        ("Use 555-0199.", "555-0100 or 0199", False),
        ("It is 42 $.", "€42", False),
        ("It is ₹45.", "45 days", False),
        ("Return it by May.", "You may return it.", False),
        ("It takes 20 days.", "It takes 15 days and costs €20.", False),
        ("It takes one day.", "It takes 15 days, or a day more.", False),
        ("It takes one day.", "One working day.", True),
        ("It takes 1.5 days, or 3 to 5 days.", "1.5 days, or 3-5", True),
        ("Only once.", "Twice a year.", False),
    ],
)
def test_spelling_does_not_matter_and_meaning_does(reply, source, passes):
    assert (unsupported(reply, [source]) == []) == passes


def test_the_rest_of_the_page_gives_words_but_no_facts():
    assert unsupported("Shades take two days, for €9.", [PASSAGE], topic="A shade takes two weeks, for €9.") == [
        "two",
        "€9",
    ]


@pytest.mark.parametrize(
    ("passage", "end"), [("Have it ready", "."), ("Fees\nRewiring is €42", "."), ("| Rewiring | €42 |", "")]
)
def test_a_quoted_passage_keeps_its_shape(passage, end):
    assert choose_reply([], passage, [passage]) == passage + end


@pytest.mark.parametrize(
    ("row", "header", "reply"),
    [
        ("| Fee | €10 | €20 | |", "| | Basic | Plus | Pro |", "Fee; Basic: €10; Plus: €20."),
        ("Fee | €10 | €20 |", "| Basic | Plus | Pro", "Fee; Basic: €10; Plus: €20."),
        ("Fee\t€10\t€20\t", "\tBasic\tPlus\tPro", "Fee; Basic: €10; Plus: €20."),
        ("| Plus | £6,000 | £95 |", "| Plan | Cover | Excess |", "Plan: Plus; Cover: £6,000; Excess: £95."),
        ("Plus | £6,000 | £95", "Basic | 2,000 | 75", "Plus | £6,000 | £95"),
        ("Plus | £6,000 | £95", "Basic | £2,000 | £75", "Plus | £6,000 | £95"),
        ("Plus | £6,000 | £95", "Plan | Cover", "Plus | £6,000 | £95"),
        ("Plus | £6,000", "Plan | Cover", ""),
        ("Pay £6 | £95", "", ""),
    ],
)
def test_a_row_with_several_numbers_is_spelled_out(row, header, reply):
    text, passage = f"{header}\n{row}", row.strip("| \t")
    assert row_in_words(text, (text.rindex(passage), text.rindex(passage) + len(passage))) == reply


def test_the_next_beam_is_taken_and_then_the_passage():
    bad = ["It costs €50.", "", "It costs €42 and", "it costs €42 it costs €42 it costs €42 it costs €42"]
    assert choose_reply([*bad, "it costs €42 ,"], PASSAGE, SOURCES) == "It costs €42."
    assert choose_reply(bad, PASSAGE, SOURCES) == PASSAGE
    assert choose_reply(["do you have lamps"], PASSAGE, SOURCES) == "Do you have lamps?"


@pytest.mark.parametrize(
    ("request_", "kept"),
    [
        ("can i bring my dog", True),
        ("It's raining. Isn't that covered", True),
        ("Same on the ferry?", True),
        ("How much is it?", False),
        ("My lamp broke.", False),
    ],
)
def test_yes_or_no_opens_only_the_answer_to_such_a_question(request_, kept):
    assert without_stray_verdict("Yes, it is free.", request_) == ("Yes, it is free." if kept else "it is free.")
    assert without_stray_verdict("No fee applies.", request_) == "No fee applies."
