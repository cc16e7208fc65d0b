"""A set of examples, and how a run is to use it."""

import json
import logging
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from .examples import Example, label_fault
from .files import PUBLIC, read_records
from .formats import examples_of
from .grounded_formats import GroundedExample, grounded_examples_of, without_gold_section

logger = logging.getLogger(__name__)

_FOR_DOCUMENTS = ("set_aside", "domains", "own_phrases", "uncovered", "widened")
_IDS_SHOWN = 20
_DOC2DIAL_SET_ASIDE = 0.06


@dataclass
class Source:
    """`docs/training.md` describes the fields."""

    data: str
    name: str = ""
    credit: str = ""
    split: str | None = None
    limit: int | None = None
    answerable_only: bool = False
    force_answers: bool = False
    repeat: float = 1.0
    crop_tokens: tuple[int, int] | None = None
    other_windows: float = 1.0
    excerpts: float = 0.0
    # For documents
    set_aside: float | None = None
    domains: list[str] | None = None
    follow_ups: bool = True
    own_phrases: float = 0.0
    uncovered: float = 0.0
    widened: float = 0.0

    def __post_init__(self) -> None:
        for name in ("excerpts", "set_aside", "own_phrases", "uncovered", "widened"):
            if not 0 <= (getattr(self, name) or 0) <= 1:
                raise ValueError(f"`{name}` must be a share from 0 to 1")
        if self.repeat < 0 or self.other_windows < 0 or (self.limit is not None and self.limit < 1):
            raise ValueError("`limit` must be at least 1, and `repeat` and `other_windows` at least 0")
        self.name = self.name or Path(self.data).name.split(".")[0]
        if self.data == "molweni-a":
            self.data, self.answerable_only, self.force_answers = "molweni", True, True
        # These have an answer to everything, and are scored that way.
        self.force_answers |= self.data in ("friendsqa", "doc2dial")
        if self.data == "doc2dial" and self.set_aside is None:
            self.set_aside = _DOC2DIAL_SET_ASIDE

    @classmethod
    def parse(cls, spec: Any) -> Source:
        try:
            if isinstance(spec, str) and spec.lstrip().startswith("{"):
                spec = json.loads(spec)
            return cls(spec) if isinstance(spec, str) else cls(**spec)
        except (TypeError, ValueError) as error:
            raise ValueError(f"The source {spec} is wrong: {error}. Its keys are {[*cls.__annotations__]}.") from None


class ExampleSet(NamedTuple):
    source: Source
    examples: Sequence[Any]


def load_examples(source: Source, split: str, data_dir: str | None = None, grounded: bool = False) -> list[Any]:
    """Read questions, or agent turns if `grounded`. `split` is the run's use for them: train, dev or test."""
    part = source.split or split
    if (
        not grounded
        and source.data != "doc2dial"
        and (given := [key for key in _FOR_DOCUMENTS if getattr(source, key)])
    ):
        raise ValueError(f"{source.data} is read as questions, and {given} apply only to documents.")
    examples: list[Any] = []
    unseen = set(source.domains or ())
    for number, record in enumerate(read_records(source.data, part, data_dir)):
        try:
            if source.domains:
                unseen.discard(record["domain"])
                if record["domain"] not in source.domains:
                    continue
            examples += (grounded_examples_of if grounded else examples_of)(record, f"{source.name}-{number}")
        except KeyError as error:
            raise ValueError(f"{source.data}, record {number}: the key {error} is missing.") from None
        except (AttributeError, IndexError, TypeError, ValueError) as error:
            raise ValueError(f"{source.data}, record {number}: {error}") from None
    if unseen:
        raise ValueError(f"{source.data} has nothing in the `domains` {sorted(unseen)}.")
    if repeated := [id_ for id_, count in Counter(example.id for example in examples).items() if count > 1]:
        raise ValueError(f"{source.data}: these ids are used more than once: {repeated[:_IDS_SHOWN]}.")
    if grounded:
        examples = _turns_for(examples, source, split, part)
    if source.answerable_only:
        examples = [example for example in examples if example.golds]
    if not examples:
        raise ValueError(f"{source.data} holds no {'agent turns' if grounded else 'questions'} for {split}.")
    if source.limit is not None and source.limit < len(examples):
        examples = [examples[index * len(examples) // source.limit] for index in range(source.limit)]
    return examples


def _turns_for(examples: list[GroundedExample], source: Source, split: str, part: str) -> list[GroundedExample]:
    """Documents are set aside for dev by a hash of their title, so all versions of a page go the same way."""
    if source.set_aside and not (part == "test" and source.data in PUBLIC):
        names = ((example.document.title or example.document.text).encode() for example in examples)
        aside = [zlib.crc32(name) < source.set_aside * 2**32 for name in names]
        examples = [example for example, is_dev in zip(examples, aside, strict=True) if is_dev == (part != "train")]
    if split == "train":
        return [example for example in examples if example.labelled and (source.follow_ups or not example.follow_up)]
    examples = [example for example in examples if not example.follow_up]
    if source.uncovered:  # beside the turns as they are, so that fitting abstention has enough of both kinds
        cases = map(without_gold_section, examples[:: max(round(1 / source.uncovered), 1)])
        originals = {id(example) for example in examples}
        examples += [replace(case, id=f"{case.id}-uncovered") for case in cases if id(case) not in originals]
    if source.own_phrases:
        recut = {id(e.document): replace(e.document, given_phrases=None) for e in examples}
        examples = [replace(example, document=recut[id(example.document)]) for example in examples]
    return examples


def with_sound_labels(examples: Sequence[Example], source: Source, skip_bad_labels: bool) -> list[Example]:
    """Name each label that does not match its text, and stop unless told to train on without those labels."""
    sound, faults = [], []
    for example in examples:
        found = [label_fault(answer, example.turns) for answer in example.answers or ()]
        faults += [f"{example.id}: {fault}" for fault in found if fault]
        good = [answer for answer, fault in zip(example.answers or (), found, strict=True) if not fault]
        if example.answers is None:
            faults.append(f"{example.id}: it has no `answers` (an empty list marks an unanswerable question)")
        elif not any(turn.text.strip() for turn in example.turns):
            faults.append(f"{example.id}: its dialogue is empty")
        elif good or not example.answers:
            sound.append(replace(example, answers=good))
    if faults:
        report = f"{source.data} has {len(faults)} labels that do not match their text:\n  " + "\n  ".join(faults)
        if not (sound and (skip_bad_labels or source.data in PUBLIC)):
            raise ValueError(f"{report}\nFix them, or pass --skip_bad_labels to train without them.")
        logger.warning("%s\nTraining goes on without them.", report)
    return sound
