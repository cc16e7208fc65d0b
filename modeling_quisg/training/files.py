"""The records of a public set, of a file, or of a data set on the Hub."""

import gzip
import hashlib
import json
from pathlib import Path
from typing import Any

import datasets

from .formats import friendsqa_scenes, records_of
from .grounded_formats import doc2dial_pages

_GITHUB = "https://raw.githubusercontent.com/"
# name: (address at a fixed commit, split: (file, SHA-256 of its uncompressed content))
PUBLIC: dict[str, tuple[str, dict[str, tuple[str, str | None]]]] = {
    "friendsqa": (
        f"{_GITHUB}emorynlp/FriendsQA/9ce6c98a6acf13c87d96b6811e4409b5de43bdfe/dat/",
        {
            "train": ("friendsqa_trn.json", "d63685693b30cee5d33b7cf2e6408cd284c05e49be1b3b06954c4d01cfe1c91b"),
            "dev": ("friendsqa_dev.json", "3a85d3fcb175589ffd050fb4bf431da77a6e12589c8ec03f1d54060ce33ec703"),
            "test": ("friendsqa_tst.json", "a98f24d4b04ac9f8d9468088febf304bd90eada134537277c1a425e31c0372bc"),
        },
    ),
    "molweni": (
        f"{_GITHUB}HIT-SCIR/Molweni/2eb681d7e610ee3fda4ab3b4cc364554bd17ee67/MRC%28withDiscourse%29/",
        {
            "train": ("train.json", "dc9c374d85e1174188e13ea5dafc15ab7551ad7f234203996a5eb4683edbb8ac"),
            "dev": ("dev.json", "3868d8c468c0300a8b16ab972927fc56ae3516f9f1a74d6308b836398767dfe7"),
            "test": ("test.json", "ffed7ab48c2d3edd9f8ac4274bd609e66d39ab101c9e450cfb43064dc915d9b3"),
        },
    ),
    # Its test labels were withheld, so the validation set is our test, and "dev" is set aside from the training file.
    # We have not had the official training and document files in hand, and so have no checksums for them.
    "doc2dial": (
        f"{_GITHUB}doc2dial/sharedtask-dialdoc2021/7584ac0c1c617496d644f1ea34a6b812a5771539/data/doc2dial/v1.0.1/",
        {
            "train": ("doc2dial_dial_train.json", None),
            "dev": ("doc2dial_dial_train.json", None),
            "test": (
                "doc2dial_dial_validation.json",
                "9b4118e345af47451c84e8e27c1dba2844fcaafeacb059380b4ac8fbb9b62a16",
            ),
        },
    ),
}
_DOC2DIAL_DOCUMENTS = "doc2dial_doc.json"


def read_records(data: str, split: str, data_dir: str | None) -> Any:
    if data in PUBLIC:
        files = PUBLIC[data][1]
        if split not in files:
            raise ValueError(f"{data} has the splits {list(files)}, not {split!r}.")
        return _records(_public_file(data, *files[split], data_dir), data, data_dir)
    hub_split = "validation" if split == "dev" else split
    if data.startswith("hf://"):
        return datasets.load_dataset(data.removeprefix("hf://"), split=hub_split)
    path = Path(data) if data.startswith("./") else Path(data_dir or "", data)
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist. A source is a file, hf://NAME, molweni-a or in {[*PUBLIC]}.")
    if path.is_dir():
        saved = datasets.load_from_disk(str(path))
        return saved[hub_split] if isinstance(saved, datasets.DatasetDict) else saved
    if path.suffix == ".parquet":
        return datasets.Dataset.from_parquet(str(path))
    # Not through Arrow, which would turn some strings into dates and cannot hold speakers of mixed types.
    try:
        content = _read(path)
        if ".jsonl" in path.suffixes:
            lines = content.decode(json.detect_encoding(content)).split("\n")
            return [json.loads(line) for line in lines if line.strip()]
        parsed = json.loads(content)
    except (EOFError, ValueError, gzip.BadGzipFile) as error:
        raise ValueError(f"{path} is not a JSON file of questions (name JSON Lines files .jsonl): {error}.") from None
    return _records(parsed, path, data_dir)


def _records(content: Any, name: Path | str, data_dir: str | None) -> Any:
    """A file can add dialogues to doc2dial's documents, or questions to FriendsQA's training scenes."""
    keys = content if isinstance(content, dict) else ()
    if "dial_data" in keys:
        return doc2dial_pages(content, _public_file("doc2dial", _DOC2DIAL_DOCUMENTS, None, data_dir))
    if "friendsqa_questions" in keys:
        return friendsqa_scenes(content["friendsqa_questions"], read_records("friendsqa", "train", data_dir))
    return records_of(content, name)


def _read(path: Path | str) -> bytes:
    content = Path(path).read_bytes()
    return gzip.decompress(content) if str(path).endswith(".gz") else content


def _public_file(name: str, file: str, checksum: str | None, data_dir: str | None) -> Any:
    """The file's JSON, from `data_dir/name/` if it is there (gzipped or not), else downloaded."""
    copies = [Path(data_dir, name, file + suffix) for suffix in ("", ".gz")] if data_dir else []
    path = next((copy for copy in copies if copy.exists()), None)
    path = path or datasets.DownloadManager().download(PUBLIC[name][0] + file)
    content = _read(path)
    if checksum and hashlib.sha256(content).hexdigest() != checksum:
        raise ValueError(f"{path} is not the official {file}: its SHA-256 differs.")
    return json.loads(content)
