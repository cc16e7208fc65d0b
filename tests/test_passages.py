from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny import PAGE

from modeling_quisg import DialogueQAPipeline, EnsembleForSpanSelection
from modeling_quisg.decoding import Candidate, rank
from modeling_quisg.document import Document
from modeling_quisg.passages import passages, tempered, with_core
from modeling_quisg.phrases import cut_phrases
from modeling_quisg.prompts import likeliest_spans

TEXT = """If you lose the slip, fill in a form. You may do so twice. It is free. Ask Bo.
Zone A | £2
Zone B | £5"""


def best(spans, cost=0.1, text=TEXT):
    found = [Candidate(s, 0, text.index(s), text.index(s) + len(s), share) for s, share in spans.items()]
    return [(passage.text, round(passage.probability, 2)) for passage in passages(Document(text), found, cost)]


@pytest.mark.parametrize("condition", ["If you lose the slip, ", "If you lose the slip that came in the big box,\n"])
def test_a_clause_keeps_its_condition_and_no_more(condition):
    text = f'Press "Stop." {condition}fill in a form. (Wait a bit.) Go.'
    assert best({"fill in a form.": 1}, text=text) == [(f"{condition}fill in a form.", 1)]


def test_a_neighbour_is_added_only_if_it_is_likelier_than_it_costs():
    spans = {"You may do so twice.": 0.85, "It is free.": 0.15}
    assert best(spans, cost=0.1) == [("You may do so twice. It is free.", 1)]
    assert best(spans, cost=0.2) == list(spans.items())


def test_a_temperature_evens_out_the_spans():
    spans = [Candidate("", 0, 0, 1, share) for share in (0.9, 0.1)]
    assert [span.probability for span in tempered(spans, 2)] == pytest.approx([0.75, 0.25])


@pytest.mark.parametrize(("share", "core"), [(0.15, "It is free."), (0.4, "It is free. Ask Bo.")])
def test_a_reply_is_written_from_a_neighbour_only_if_it_is_likely(share, core):
    spans = [Candidate("", 0, 59, 70, 1 - share), Candidate("", 0, 71, 78, share)]
    (passage,) = passages(Document(TEXT), spans, 0.05)
    (((start, end), _),) = likeliest_spans([with_core(Document(TEXT), passage, spans)])
    assert (passage.text, TEXT[start:end]) == ("It is free. Ask Bo.", core)


def test_rows_are_not_joined_and_nor_are_more_than_a_few_sentences():
    for spans in ({"Zone A | £2": 0.6, "Zone B | £5": 0.4}, {"Ask Bo.": 0.6, TEXT[:37]: 0.4}):
        assert best(spans, cost=0) == list(spans.items())
    assert best({"Zone A | £2": 0.7, "Zone B | £5": 0.29, "Zone A | £2\nZone B | £5": 0.01})[0] == ("Zone A | £2", 0.7)


def test_steps_that_the_selector_believes_in_stay_together():
    steps = "Open it.\n2. Press Go.\n3. Wait."
    assert best({steps: 0.4, "Open it.": 0.45, "Wait.": 0.15}, text=f"1. {steps}") == [(steps, 1)]


def test_a_long_list_does_not_lose_by_its_length():
    steps = "\n- ".join(f"Do step {number}." for number in range(12))
    assert best({steps: 0.75, "Ask Bo.": 0.25}, text=f"- {steps}\n\nAsk Bo.")[0] == (steps, 0.75)


def test_one_clause_under_two_conditions_is_two_passages_and_a_repeated_sentence_is_one():
    def found(*lines):
        text, clause = "\n\n".join([*lines, "Ask Bo."]), "the fee is waived."
        places = [
            (clause, text.index(clause), 0.31),
            (clause, text.rindex(clause), 0.29),
            ("Ask Bo.", len(text) - 7, 0.4),
        ]
        spans = rank(rank([Candidate(s, 0, at, at + len(s), share) for s, at, share in places], 0), 0)
        return [(passage.text, round(passage.probability, 2)) for passage in passages(Document(text), spans, 0.1)]

    member, young = "If you are a member, the fee is waived.", "If you are under 18, the fee is waived."
    assert found(member, young) == [("Ask Bo.", 0.4), (member, 0.31), (young, 0.29)]
    assert found(member, member) == [(member, 0.6), ("Ask Bo.", 0.4)]


def test_a_sentence_too_long_for_the_generator_is_not_added():
    text = f"{'灯' * 250} a b c, then use any box."
    assert best({"then use any box.": 1}, text=text) == [("then use any box.", 1)]


@given(
    st.lists(st.sampled_from(["One two three four,", "Go on.", "\n", "\r", "- ", "a | b", "é?"]), min_size=1), st.data()
)
def test_passages_are_apart_and_say_what_they_hold(parts, data):
    document = Document(" ".join([*parts, "End."]))
    edges = st.lists(st.sampled_from(document.phrases), min_size=1, max_size=2).map(sorted)
    places = data.draw(st.lists(edges.map(lambda own: (own[0][0], own[-1][1])), min_size=1, max_size=6))
    found = passages(document, [Candidate("", 0, *place, 1 / len(places)) for place in places], 0.1)
    assert found and all(a.end <= b.start or b.end <= a.start for a, b in combinations(found, 2))
    for passage in found:
        assert document.text[passage.start : passage.end] == passage.text
        inside = sum(passage.start <= start and end <= passage.end for start, end in places)
        if document.text.find(passage.text) == document.text.rfind(passage.text):
            assert passage.probability == pytest.approx(inside / len(places))
        assert inside / len(places) - 1e-9 < passage.probability < 1 + 1e-9


def test_a_selector_and_its_ensemble_widen_unless_the_caller_set_the_edges(tiny_selector):
    model, tokenizer = tiny_selector(
        sentence_cost=0.1, passage_temperature=2.0, prune_after_layer=None, max_answer_len=12
    )
    ask = {"dialogue": "Lost box?", "document": PAGE, "top_k": 20, "handle_impossible_answer": False}
    for own in (model, EnsembleForSpanSelection.from_members([(model, tokenizer)], [1])):
        assert own.config.passage_temperature == 2
        qa = DialogueQAPipeline(own, tokenizer, device="cpu")
        for options in ({}, {"phrases": cut_phrases(PAGE)}, {"max_answer_len": 12}):
            has_clause = "use any sturdy one." in [result["grounding"] for result in qa(**ask, **options)]
            assert has_clause == bool(options)
