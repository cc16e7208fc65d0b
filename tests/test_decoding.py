import pytest

from modeling_quisg import QuISGConfig
from modeling_quisg.decoding import Candidate, Reading, rank, results
from modeling_quisg.dialogue import Turn
from modeling_quisg.scoring import best_match


def candidates(*pairs):
    return [Candidate(text, turn, 0, len(text), support, support) for turn, (text, support) in enumerate(pairs)]


def test_the_same_answer_adds_up_at_its_likeliest_place():
    ranked = rank(candidates(("Oslo", 0.4), ("the park", 0.35), ("Park", 0.25)), overlap_weight=0)
    assert [(c.text, c.turn, c.support) for c in ranked] == [("the park", 1, pytest.approx(0.6)), ("Oslo", 0, 0.4)]


def test_numbers_that_differ_by_a_mark_stay_apart():
    texts = ["2 mg", "1.5 mg", "15 mg", "-5", "5", "$5", "5%"]
    assert [c.text for c in rank(candidates(*((text, 0.1) for text in texts)), overlap_weight=0)] == texts


def test_overlapping_answers_support_each_other():
    ranked = rank(candidates(("Oslo", 0.4), ("blue room", 0.35), ("room", 0.25)), overlap_weight=1)
    assert (ranked[0].text, ranked[0].support) == ("blue room", pytest.approx(0.35 + 0.25 * 2 / 3))


def test_the_threshold_decides_when_to_abstain():
    reading = Reading([Turn("Ana", "Oslo")], candidates(("Oslo", 0.5)), [0], (-1.0, 0), windows=1)

    def ask(**options):
        return [
            (result["answer"], round(result["score"], 3)) for result in results(QuISGConfig(), reading, 2, **options)
        ]

    assert ask() == [("", 0.731), ("Oslo", 0.134)]
    assert ask(no_answer_threshold=0.8) == ask(handle_impossible_answer=False) == [("Oslo", 0.134)]


@pytest.mark.parametrize(
    ("answer", "golds", "expected"),
    [
        ("The Blue room!", ["blue room"], (1, 1)),
        ("room room", ["blue room", "red"], (0, 0.5)),
        ("do n't", ["don't"], (0, 0)),
        ("", [], (1, 1)),
        ("", ["the", "room"], (0, 0)),
        ("room", [], (0, 0)),
    ],
)
def test_scores_follow_squad(answer, golds, expected):
    assert best_match(answer, golds) == expected
