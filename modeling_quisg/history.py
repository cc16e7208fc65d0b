"""A history as tokens, newest turn first, for the selector and the generator alike."""

from collections.abc import Sequence

from .document import Message
from .tokens import TextEncoder


def history_ids(encoder: TextEncoder, history: Sequence[Message], budget: int, limit: int) -> list[int]:
    """The latest turn whole, which must fit in `limit` tokens, then older turns until `budget` tokens are used."""
    ids: list[int] = []
    for message in reversed(history):
        (tokens,) = encoder.encode([f"{'agent' if message.from_agent else 'user'}: {message.text}"])
        if ids:
            ids += [encoder.separator, *tokens.ids.tolist()][: budget - len(ids)]
        elif len(tokens) > limit:
            raise ValueError(
                f"The latest turn, {message.text[:40]!r}..., has {len(tokens)} tokens, and the limit is {limit}. "
                "Pass the request itself as the last turn."
            )
        else:
            ids = tokens.ids.tolist()
        if len(ids) >= budget - 3:
            break
    return ids
