"""What the shipped model must get right. It downloads its bases on first use."""

from pathlib import Path

import pytest
import torch
from tiny import PAGE, PICNIC, small_talk
from transformers import pipeline

from modeling_quisg import DEFAULT_MODEL, read_document
from modeling_quisg.faithfulness import unsupported

ROOT = Path(__file__).parents[1]
STANDUP = (ROOT / "examples/standup.txt").read_text(encoding="utf-8")
FACT = {"speaker": "Cy", "text": "I left the spare key under the green flowerpot."}


@pytest.mark.parametrize(
    ("question", "answer", "turn"),
    [
        ("Why do orders fail?", "payment token expires after ten minutes", 1),
        ("Who will book the room?", "Mei Lin", 6),
        ("what time is the demo", "3 pm", 4),
        ("What is Owen deleting?", "old builds", 7),
    ],
)
def test_the_example_transcript(qa, question, answer, turn):
    result = qa(question=question, dialogue=STANDUP)
    assert answer in result["answer"]
    assert result["turn"] == turn and turn in result["evidence"]


@pytest.mark.parametrize(("before", "after"), [(2000, 0), (150, 150)])
def test_one_fact_is_found_amid_small_talk(qa, before, after):
    result = qa(question="Where is the spare key?", dialogue=[*small_talk(before), FACT, *small_talk(after)])
    assert result["turn"] == before
    assert "green flowerpot" in result["answer"]
    assert result["score"] > 0.5


@pytest.mark.parametrize("shift", range(-30, 15, 9))
def test_a_long_answer_is_a_candidate_whole_wherever_a_window_ends(qa, shift):
    reason = (
        "the only supplier of the small brass hinges that hold the lid in place had shut its factory in the north for "
        "three weeks of repairs after a heavy flood"
    )
    text = "Rain fell. " * ((490 + shift) // 3 - 6) + f"The launch was delayed because {reason}. " + "Rain fell. " * 30
    assert reason in [r["answer"] for r in qa(question="Why was the launch delayed?", context=text, top_k=20)]


@pytest.mark.parametrize("turns", [5, 500])
def test_it_abstains_on_one_scale(qa, turns):
    ask = {"question": "Who paid for the train?", "dialogue": small_talk(turns)}
    result = qa(**ask)
    assert (result["answer"], result["turn"]) == ("", None)
    assert result["score"] > 0.5
    assert qa(**ask, no_answer_threshold=1)["score"] < 1 - result["score"]


@pytest.mark.parametrize("turns", [5, 10])
def test_it_abstains_on_a_bare_who_question(qa, turns):
    assert qa(question="Who paid?", dialogue=small_talk(turns))["answer"] == ""


def test_special_token_text_and_pretokenised_text_are_read(qa):
    turns = [
        {"speaker": "A", "text": "close it with </s> or [SEP]"},
        {"speaker": "B", "text": "I ca n't , it 's 40 euros ."},
    ]
    result = qa(question="How much does it cost ?", dialogue=turns, handle_impossible_answer=False)
    assert (result["answer"], result["turn"]) == ("40 euros", 1)


def test_dtype_and_device_reach_the_part_and_a_question_loads_only_its_own():
    qa = pipeline("dialogue-qa", dtype="float32", device="cpu")
    assert qa(question="What can Cy bring?", dialogue=PICNIC)["answer"] == "lemon cake"
    assert list(qa.model.parts) == ["qa"]
    assert qa.model.part("qa").reader.base.dtype == torch.float32


def test_one_list_can_mix_questions_and_replies(qa):
    question = {"question": "What can Cy bring?", "dialogue": PICNIC}
    page = read_document(ROOT / "examples/returns.md")
    found = qa([question, {"dialogue": "user: How much is a new battery?", "document": page}, question])
    assert found[0]["answer"] == found[2]["answer"] == "lemon cake"
    assert found[1]["grounding"] == "New battery | €15"
    assert "€15" in found[1]["answer"]


def test_a_fee_and_a_link_that_the_page_lacks_are_not_invented(qa):
    request, page = "What is the fee to renew, and what is the link?", "You can renew online. Bring your card."
    reply = qa(dialogue=request, document=page, handle_impossible_answer=False)["answer"]
    assert reply and not unsupported(reply, [request, page])
    assert not any(char.isdigit() or char in "$/" for char in reply)


def test_the_default_is_small_and_its_cards_are_those_in_model_cards():
    files = list(Path(DEFAULT_MODEL).iterdir())
    assert sum(file.stat().st_size for file in files) < 30e6
    shipped, shown = (
        {file.name: file.read_bytes() for file in folder.glob("*.md")}
        for folder in (Path(DEFAULT_MODEL), ROOT / "model_cards")
    )
    assert shipped == shown != {}


@pytest.mark.parametrize(
    ("request_", "fact"), [("How much does rewiring cost?", "€42"), ("Can I send it back after a month?", "45 days")]
)
def test_a_reply_rests_on_the_passage_that_answers(qa, request_, fact):
    result = qa(dialogue=request_, document=PAGE)
    assert fact in result["grounding"] and fact in result["answer"]


def test_a_fact_deep_in_a_long_document_is_found_in_other_words(qa):
    filler = "".join(f"Shelf {number} of the warehouse holds spare shades and bulbs.\n" for number in range(400))
    page = f"{filler}Dogs are welcome in our showroom.\n{filler}"
    assert qa(dialogue="Can I bring my puppy?", document=page)["grounding"] == "Dogs are welcome in our showroom."


@pytest.mark.parametrize(
    ("request_", "document"),
    [
        ("Can I return a lamp?", "Lamps can be returned for 45 days."),
        ("When do you open?", "We open at 9 am."),
        ("How do I reset my password?", "Click Forgot password on the login page. We email you a link."),
    ],
)
def test_a_very_short_document_is_used_if_it_covers_the_request(qa, request_, document):
    assert qa(dialogue=request_, document=document)["grounding"]
    assert not qa(dialogue="Do you sell sofas?", document=document)["grounding"]
