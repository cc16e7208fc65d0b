import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny import PAGE

from modeling_quisg.document import Document, Message, as_document, as_history
from modeling_quisg.phrase_hints import PhraseIndex
from modeling_quisg.phrases import cut_phrases, cut_sentences, row_and_header


@pytest.mark.parametrize(
    "phrases",
    [
        ["It weighs 3.5 kg e.g. Model B.", "See https://example.com/a.Html?x=1.", "Ask Dr. Lee."],
        ["If the box is lost,", "use any sturdy one."],
        ["It takes max. 5 kg incl. VAT says John F. Kennedy."],
        ["Bring cable, shade and bulb."],
        ["It ends on Monday January 31, 2027 at the latest."],
        ["Parcel locker. Open late, all week long | $4.50 | Within 6 business days"],
        ["Use form No. 5.", "No.", "That is wrong."],
    ],
)
def test_a_line_is_cut_at_sentences_and_clauses_only(phrases):
    text = " ".join(phrases)
    assert [text[start:end] for start, end in cut_phrases(text)] == phrases


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_headings_and_items_stand_alone_and_wrapped_lines_do_not(newline):
    text = "# Fees\n1. Rewiring\n- Shades\nYou can return any of our lamps within a month\nof delivery.\nContact"
    document = Document(text.replace("\n", newline))
    found = [" ".join(document.text[start:end].split()) for start, end in document.phrases]
    assert found == [
        "Fees",
        "Rewiring",
        "Shades",
        "You can return any of our lamps within a month of delivery.",
        "Contact",
    ]
    assert document.headings == [True, False, False, False, True]


@given(st.lists(st.sampled_from([*" \n\t.,;|。", "\r\n", "word ", "Word", "東京", "e.g. "]), max_size=150).map("".join))
def test_phrases_are_ordered_trimmed_and_leave_nothing_out(text):
    phrases = cut_phrases(text)
    edges = [edge for phrase in phrases for edge in phrase]
    assert edges == sorted(edges)
    assert all(text[start:end] == text[start:end].strip() != "" for start, end in phrases)
    assert "".join("".join(text[start:end] for start, end in phrases).split()) == "".join(text.split())


def test_given_phrases_are_trimmed_and_checked():
    assert as_document("\n\nFees \nNone. ", phrases=[(0, 8), (8, 14)]).phrases == [(2, 6), (8, 13)]
    for phrases in ([(0, 5), (4, 6)], [(0, 2), (3, 99)], [(0, 2), "ab"]):
        with pytest.raises(ValueError, match=r"phrases\[1\]"):
            as_document("some text", phrases=phrases)


@pytest.mark.parametrize(
    ("speakers", "agents"),
    [
        (["user", "assistant", "user"], [False, True, False]),
        (["Customer", "Priya"], [False, True]),
        (["Priya", "Tom", "Priya", "Tom"], [True, False, True, False]),
        ([None], [False]),
    ],
)
def test_the_agent_is_told_from_the_user(speakers, agents):
    assert [
        message.from_agent for message in as_history([{"speaker": name, "text": "hi"} for name in speakers])
    ] == agents


@pytest.mark.parametrize(
    ("dialogue", "expected"),
    [
        (
            [{"role": "user", "name": "Jo", "content": "a"}, {"role": "assistant", "name": "Mia", "content": "b"}],
            ["a", "B"],
        ),
        ("Order 4412: can I return it?", ["order 4412: can i return it?"]),
        ("Customer: it flickers\nModel: LX-2", ["it flickers\nmodel: lx-2"]),
        ("Customer: a\nPriya: b\nCustomer: c", ["a", "B", "c"]),
        ("Agent: a\nJo: b", ["A", "b"]),
        ("Mia: a\nJo: b", ["A", "b"]),
    ],
)
def test_a_history_keeps_its_words_and_its_sides(dialogue, expected):
    """The agent's words are in capitals here."""
    assert [text.upper() if agent else text.lower() for agent, text in as_history(dialogue)] == expected


@pytest.mark.parametrize(
    "lines",
    [
        ["10 m braided cable with an inline foot switch\t€24", "5 m plain cable\t€9", "Rewiring\t€42"],
        ["All of the delivery times are listed at https://example.com/help/delivery", "Repairs"],
    ],
)
def test_rows_and_links_end_their_line(lines):
    document = Document("\n".join(lines))
    assert [document.text[start:end] for start, end in document.phrases] == lines
    assert document.headings[-1] == (lines[-1] == "Repairs")


def test_hints_mark_the_phrase_after_what_the_agent_last_said():
    document = Document(PAGE)
    hints = PhraseIndex(document).hints([Message(True, "Rewiring costs €42."), Message(False, "and then?")])
    start, end = document.phrases[hints[:, 12].argmax()]
    assert PAGE[start:end] == "A new shade takes 8 days."


@pytest.mark.parametrize(
    ("row", "header"), [("Lens", "Part | Price"), ("Cable", "Part | Price"), ("Part", ""), ("Ask", ""), ("Mon", "")]
)
def test_a_row_finds_the_header_of_its_own_table(row, header):
    text = "Part | Price\r\nLens | €9\r\nCable | €4\r\nAsk us.\r\nMon | closed"
    assert row_and_header(text, text.index(row))[1] == header


@pytest.mark.parametrize(("indent", "sentences"), [("", 2), ("  ", 1)])
def test_a_capital_after_a_long_list_item_goes_on_with_it_only_if_indented(indent, sentences):
    item = "- Lamps bought in the sale can be exchanged for store credit but never refunded by"
    assert len(cut_sentences(f"{item}\n{indent}Head Office.")) == sentences
