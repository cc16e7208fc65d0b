"""The JSON of chat apps and speech-to-text services, and plain lists of records."""

import json
import re
from itertools import groupby
from pathlib import Path
from typing import Any

import emoji

from ..dialogue import Turn, as_turns, is_spoken
from .files import read_content
from .subtitles import join_fragments
from .tables import find_columns

Record = dict[str, Any]
_LISTS = ("messages", "utterances", "segments", "turns", "dialogue", "conversation", "transcript", "records", "data")


def looks_like_json(text: str) -> bool:
    return bool(re.match(r'\s*(?:\{\s*["}]|\[\s*(?:\{|\]\s*$))', text))


def read_json(text: str, path: Path) -> list[Turn]:
    """One JSON value, or one on each line."""
    values, decoder, position = [], json.JSONDecoder(), 0
    while match := re.compile(r"\S").search(text, position):
        try:
            value, position = decoder.raw_decode(text, match.start())
        except json.JSONDecodeError as error:
            raise ValueError(f"it is JSON that is damaged or cut short (line {error.lineno}: {error.msg})") from None
        values.append(value)
    try:
        whole = all(isinstance(value, list) or "messages" in value for value in values)
        return [turn for value in (values if whole or len(values) == 1 else [values]) for turn in _export(value, path)]
    except KeyError as error:
        raise ValueError(f"one of its records lacks the key {error}") from None
    except (AttributeError, IndexError, TypeError) as error:
        raise ValueError(f"it is JSON of an unknown layout ({error})") from None


def _export(content: Any, path: Path) -> list[Turn]:
    if isinstance(content, list):
        return _records(content, path)
    if isinstance(content.get("results"), dict):
        return _deepgram(content["results"])
    if "chats" in content:  # a Telegram account; a note opens each chat, so that their turns do not run together
        chats = content["chats"]["list"]
        notes = [[Turn(None, f"[Chat: {chat.get('name')}]")] * (len(chats) > 1) for chat in chats]
        return [turn for note, chat in zip(notes, chats, strict=True) for turn in note + _export(chat, path)]
    key = next((key for key in _LISTS if isinstance(content.get(key), list)), None)
    if key in ("segments", "utterances") and all("start" in piece and "text" in piece for piece in content[key]):
        return join_fragments(_turn(_speaker_of(piece), piece["text"], piece["start"]) for piece in content[key])
    if key:
        return _records(content[key], path)
    return [Turn(None, content["text"])] if "utterances" in content else _records([content], path)


def _records(records: list[Record], path: Path) -> list[Turn]:
    first = records[0] if records else {}
    if "ts" in first and "type" in first:
        return _slack(records, path)
    if isinstance(first.get("author"), dict) and "type" in first:
        spoken = (record for record in records if record["type"] in ("Default", "Reply"))  # Discord
        return [_turn(r["author"].get("nickname") or r["author"]["name"], r["content"], r["timestamp"]) for r in spoken]
    if first.get("type") in ("message", "service") and "date" in first and ("from" in first or "action" in first):
        return [_telegram(record) for record in records if record["type"] == "message"]
    if "role" in first and "content" in first and not first.keys() & {"speaker", "author", "sender", "timestamp"}:
        return as_turns(records)
    return [_record(r, number) for number, r in enumerate(records) if r and is_spoken(r.get("role"))]


def _turn(speaker: Any, text: Any, time: Any) -> Turn:
    if isinstance(speaker, dict | list) or isinstance(text, dict | list):
        raise TypeError("a speaker or a text is not a string")
    return Turn(
        None if speaker in (None, "") else str(speaker).strip(), "" if text is None else str(text).strip(), time
    )


def _speaker_of(record: Record) -> Any:
    columns = find_columns(record)
    return columns and list(record.values())[columns.speaker]


def _record(record: Record, number: int) -> Turn:
    columns, values = find_columns(record), list(record.values())
    if columns is None:
        raise ValueError(f"record {number} has no speaker and text among its keys {list(record)[:12]}")
    return _turn(values[columns.speaker], values[columns.text], None if columns.time is None else values[columns.time])


def _telegram(message: Record) -> Turn:
    parts = message["text"] if isinstance(message["text"], list) else [message["text"]]
    text = "".join(part if isinstance(part, str) else part["text"] for part in parts)
    return _turn(message.get("from") or message.get("from_id"), text, message["date"])


def _deepgram(results: Record) -> list[Turn]:
    if results.get("utterances"):
        return join_fragments(_turn(u.get("speaker"), u["transcript"], u["start"]) for u in results["utterances"])
    words = results["channels"][0]["alternatives"][0]["words"]
    runs = ((speaker, list(run)) for speaker, run in groupby(words, lambda word: word.get("speaker")))
    return [
        _turn(who, " ".join(w.get("punctuated_word") or w["word"] for w in run), run[0]["start"]) for who, run in runs
    ]


def _slack(messages: list[Record], path: Path) -> list[Turn]:
    """A workspace export has `users.json` one folder above each channel's files."""
    roster = path.resolve().parent.parent / "users.json"
    users = json.loads(read_content(roster)) if roster.is_file() else []
    names = {user["id"]: user.get("real_name") or user.get("profile", {}).get("real_name") for user in users}
    names |= {m.get("user"): name for m in messages if (name := m.get("user_profile", {}).get("real_name"))}

    def link(match: re.Match[str]) -> str:
        target, _, label = match[1].partition("|")
        if target[0] in "@#!":
            return target[0].replace("!", "@") + (names.get(target[1:]) or label.lstrip("@") or target[1:])
        return label or target

    def text(message: Record) -> str:
        plain = re.sub(r"<([^<>|][^<>]*)>", link, message.get("text") or "")
        return emoji.emojize(plain.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&"), language="alias")

    return [
        _turn(names.get(m.get("user")) or m.get("username") or m.get("user") or m.get("bot_id"), text(m), m["ts"])
        for m in messages
        if not m.get("subtype", "").startswith(("channel_", "group_", "pinned_item", "tombstone", "unpinned_item"))
    ]
