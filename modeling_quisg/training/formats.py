"""The layouts of question files: FriendsQA, Molweni, SQuAD (nested or flat) and users' own dialogues."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

from ..dialogue import Turn, as_turns
from .examples import Answer, Example

Record = dict[str, Any]


def records_of(content: Any, name: object) -> list[Record]:
    """The list of dialogues, articles or rows in a file's parsed content."""
    while isinstance(content, dict):
        if _layout(content) or {"text", "dialogues"} <= content.keys():
            return [content]
        key = next((key for key in ("data", "dialogues", "meetings", "pages") if key in content), None)
        if key is None:
            raise ValueError(f'{name}: expected a list under "dialogues" or "data", and found the keys {[*content]}.')
        content = content[key]
    if not isinstance(content, list):
        raise ValueError(f"{name}: expected a list of records, and found {type(content).__name__}.")
    return content


def examples_of(record: Record, name: str) -> Iterator[Example]:
    """The questions of one record. `name` makes the ids of those that have none."""
    layout = _layout(record) if isinstance(record, dict) else None
    if layout is None:
        raise ValueError('it has none of the keys "turns", "dialogue", "context", "paragraphs" and "edus"')
    for number, (question, turns, answers) in enumerate(layout(record)):
        given = question.get("id")
        if not isinstance(question["question"], str) or not question["question"].strip():
            raise ValueError(f"the question {number if given is None else given} has no text")
        yield Example(f"{name}-{number}" if given is None else str(given), question["question"], turns, answers)


Parsed = Iterator[tuple[Record, Sequence[Turn], list[Answer] | None]]


def _layout(record: Record) -> Any:
    layouts = {"edus": _molweni, "paragraphs": _article, "context": _squad, "turns": _own, "dialogue": _own}
    return next((layout for key, layout in layouts.items() if key in record), None)


def _golds(question: Record) -> list[Record] | None:
    """The answers as a list of dicts; `datasets` and flat SQuAD files hold them as a dict of lists."""
    answers = question.get("answers")
    if isinstance(answers, dict):
        return [dict(zip(answers, values, strict=True)) for values in zip(*answers.values(), strict=True)]
    return answers


def _own(record: Record) -> Parsed:
    turns = as_turns(record["turns"] if "turns" in record else record["dialogue"])
    for question in record.get("questions", [record]):
        golds = _golds(question)
        yield question, turns, None if golds is None else [_own_answer(gold, turns) for gold in golds]


def _own_answer(gold: Record, turns: Sequence[Turn]) -> Answer:
    text, turn, start = gold["text"], gold["turn"], gold.get("start")
    if gold.get("is_speaker"):
        return Answer(text, turn, None)
    if start is None:
        spoken = turns[turn].text if turn in range(len(turns)) else ""
        start = _find_word(spoken, str(text))
    return Answer(text, turn, start)


def _find_word(text: str, answer: str) -> int:
    """The first place where `answer` stands as whole words ("ten", not "often"), else its first place, else -1."""
    start = first = text.find(answer)
    while start >= 0 and (text[max(start - 1, 0) : start].isalnum() or text[start + len(answer) :][:1].isalnum()):
        start = text.find(answer, start + 1)
    return first if start < 0 else start


def _article(record: Record) -> Parsed:
    for paragraph in record["paragraphs"]:
        yield from _friendsqa(paragraph) if "utterances:" in paragraph else _squad(paragraph)


def _squad(paragraph: Record) -> Parsed:
    turns = as_turns([{"speaker": None, "text": paragraph["context"]}])
    for question in paragraph.get("qas", [paragraph]):
        golds = _golds(question)
        yield question, turns, None if golds is None else [Answer(g["text"], 0, g["answer_start"]) for g in golds]


def friendsqa_scenes(questions: dict[str, list[Record]], articles: Sequence[Record]) -> list[Record]:
    """Records in our own layout, from questions listed under the titles of FriendsQA's scenes."""
    scenes = {article["title"]: article["paragraphs"][0] for article in articles}
    if unknown := questions.keys() - scenes.keys():
        raise ValueError(f"FriendsQA has no training scene {min(unknown)!r}.")
    return [{"turns": _friends_turns(scenes[title]), "questions": own} for title, own in questions.items()]


def _friends_turns(scene: Record) -> list[Turn]:
    return [
        Turn(None if line["speakers"] == ["#NOTE#"] else _friends_name(" & ".join(line["speakers"])), line["utterance"])
        for line in scene["utterances:"]
    ]


def _friendsqa(scene: Record) -> Parsed:
    turns = _friends_turns(scene)

    def answer(gold: Record) -> Answer:
        turn = gold["utterance_id"]
        if gold["is_speaker"]:
            return Answer(_friends_name(gold["answer_text"]), turn, None)
        before = turns[turn].text.split(" ")[: gold["inner_start"]]
        return Answer(gold["answer_text"], turn, sum(len(word) + 1 for word in before))

    for question in scene["qas"]:
        golds = _golds(question)
        yield question, turns, None if golds is None else [answer(gold) for gold in golds]


def _friends_name(name: str) -> str:
    return name.replace("#ALL#", "All")


def _molweni(record: Record) -> Parsed:
    """Offsets count into the lower-cased `speaker: text` turns joined by spaces."""
    turns = [Turn(edu["speaker"], edu["text"]) for edu in record["edus"]]
    heads = [len(edu["speaker"]) + 2 for edu in record["edus"]]
    starts = [0, *accumulate(head + len(turn.text) + 1 for head, turn in zip(heads, turns, strict=True))]

    def answer(gold: Record) -> Answer:
        text = gold["text"].strip()
        offset = gold["answer_start"] + gold["text"].index(text)
        turn = min(bisect_right(starts, offset), len(turns)) - 1
        start = offset - starts[turn] - heads[turn]
        if start >= 0:
            return Answer(text, turn, start)
        return Answer(text.rstrip(":"), turn, None)

    for question in record["qas"]:
        golds = _golds(question)
        yield question, turns, None if golds is None else [answer(gold) for gold in golds]
