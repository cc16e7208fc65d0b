"""Where questions come from: a public set by name, a file, or a data set on the Hub."""

import gzip
import hashlib
import json
import logging
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import datasets

from .examples import Example, label_fault
from .formats import examples_of, records_of

logger = logging.getLogger(__name__)

_FRIENDSQA = "https://raw.githubusercontent.com/emorynlp/FriendsQA/9ce6c98a6acf13c87d96b6811e4409b5de43bdfe/dat/"
_MOLWENI = (
    "https://raw.githubusercontent.com/HIT-SCIR/Molweni/2eb681d7e610ee3fda4ab3b4cc364554bd17ee67/"
    "MRC%28withDiscourse%29/"
)
# name: (address, split: (file, SHA-256 of its uncompressed content))
PUBLIC = {
    "friendsqa": (
        _FRIENDSQA,
        {
            "train": ("friendsqa_trn.json", "d63685693b30cee5d33b7cf2e6408cd284c05e49be1b3b06954c4d01cfe1c91b"),
            "dev": ("friendsqa_dev.json", "3a85d3fcb175589ffd050fb4bf431da77a6e12589c8ec03f1d54060ce33ec703"),
            "test": ("friendsqa_tst.json", "a98f24d4b04ac9f8d9468088febf304bd90eada134537277c1a425e31c0372bc"),
        },
    ),
    "molweni": (
        _MOLWENI,
        {
            "train": ("train.json", "dc9c374d85e1174188e13ea5dafc15ab7551ad7f234203996a5eb4683edbb8ac"),
            "dev": ("dev.json", "3868d8c468c0300a8b16ab972927fc56ae3516f9f1a74d6308b836398767dfe7"),
            "test": ("test.json", "ffed7ab48c2d3edd9f8ac4274bd609e66d39ab101c9e450cfb43064dc915d9b3"),
        },
    ),
}
_FAULTS_SHOWN = 20


@dataclass
class Source:
    """One set of questions and how to use it. `docs/training.md` describes the fields."""

    data: str
    name: str = ""
    split: str | None = None
    limit: int | None = None
    answerable_only: bool = False
    force_answers: bool = False
    repeat: float = 1.0
    crop_tokens: tuple[int, int] | None = None
    other_windows: float = 1.0

    def __post_init__(self) -> None:
        self.name = self.name or Path(self.data).name.split(".")[0]
        if self.data == "molweni-a":
            self.data, self.answerable_only, self.force_answers = "molweni", True, True
        self.force_answers |= self.data == "friendsqa"  # it has no unanswerable questions, and is scored that way

    @classmethod
    def parse(cls, spec: str | dict[str, Any]) -> "Source":
        if isinstance(spec, str) and spec.lstrip().startswith("{"):
            spec = json.loads(spec)
        try:
            return cls(spec) if isinstance(spec, str) else cls(**spec)
        except TypeError as error:
            raise ValueError(
                f"The source {spec} is wrong: {error}. Its keys are {list(cls.__annotations__)}."
            ) from None


def load_examples(source: Source, split: str, data_dir: str | None = None) -> list[Example]:
    """Read a source. `split` picks the part of a public set unless the source names one itself."""
    examples: list[Example] = []
    for number, record in enumerate(_records(source, source.split or split, data_dir)):
        try:
            examples += examples_of(record, f"{source.name}-{number}")
        except KeyError as error:
            raise ValueError(f"{source.data}, record {number}: the key {error} is missing.") from None
        except (AttributeError, IndexError, TypeError, ValueError) as error:
            raise ValueError(f"{source.data}, record {number}: {error}") from None
    if blank := [e.id for e in examples if not isinstance(e.question, str) or not e.question.strip()]:
        raise ValueError(f"{source.data}: these ids have no question text: {blank[:_FAULTS_SHOWN]}.")
    if repeated := [id_ for id_, count in Counter(example.id for example in examples).items() if count > 1]:
        raise ValueError(f"{source.data}: these ids are used more than once: {repeated[:_FAULTS_SHOWN]}.")
    if source.answerable_only:
        examples = [example for example in examples if example.answers]
    if not examples:
        raise ValueError(f"{source.data} holds no questions.")
    if source.limit is not None and source.limit < len(examples):
        examples = [examples[index * len(examples) // source.limit] for index in range(source.limit)]
    return examples


def with_sound_labels(examples: list[Example], source: Source, skip_bad_labels: bool) -> list[Example]:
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
            sound.append(Example(example.id, example.question, example.turns, good))
    if faults:
        report = f"{source.data} has {len(faults)} labels that do not match their text:\n  " + "\n  ".join(faults)
        if not (skip_bad_labels or source.data in PUBLIC):
            raise ValueError(f"{report}\nFix them, or pass --skip_bad_labels to train without them.")
        logger.warning("%s\nTraining goes on without them.", report)
    return sound


def _records(source: Source, split: str, data_dir: str | None) -> Any:
    if source.data in PUBLIC:
        return records_of(json.loads(_public_file(source.data, split, data_dir)))
    if source.data.startswith("hf://"):
        return datasets.load_dataset(source.data.removeprefix("hf://"), split={"dev": "validation"}.get(split, split))
    path = Path(data_dir or "", source.data)
    if not path.exists():
        raise FileNotFoundError(
            f"{path} does not exist. A source is a file, hf://NAME, molweni-a or in {list(PUBLIC)}."
        )
    if path.is_dir():
        saved = datasets.load_from_disk(str(path))
        return saved[split] if isinstance(saved, datasets.DatasetDict) else saved
    if path.suffix == ".parquet":
        return datasets.Dataset.from_parquet(str(path))
    # Not through Arrow, which would turn some strings into dates and cannot hold speakers of mixed types.
    try:
        content = _read(path)
        if ".jsonl" in path.suffixes:
            lines = content.decode(json.detect_encoding(content)).split("\n")
            return [json.loads(line) for line in lines if line.strip()]
        return records_of(json.loads(content))
    except (EOFError, ValueError, gzip.BadGzipFile) as error:
        raise ValueError(f"{path} is not a JSON file of questions (name JSON Lines files .jsonl): {error}.") from None


def _read(path: Path | str) -> bytes:
    content = Path(path).read_bytes()
    return gzip.decompress(content) if str(path).endswith(".gz") else content


def _public_file(name: str, split: str, data_dir: str | None) -> bytes:
    """The official file, from `data_dir/name/` if it is there (gzipped or not), else downloaded."""
    address, files = PUBLIC[name]
    if split not in files:
        raise ValueError(f"{name} has the splits {list(files)}, not {split!r}.")
    file, checksum = files[split]
    copies = [Path(data_dir, name, file + suffix) for suffix in ("", ".gz")] if data_dir else []
    path = next((copy for copy in copies if copy.exists()), None) or datasets.DownloadManager().download(address + file)
    content = _read(path)
    if hashlib.sha256(content).hexdigest() != checksum:
        raise ValueError(f"{path} is not the official {file}: its SHA-256 differs. To use it anyway, pass it by path.")
    return content
