"""The texts that a model read last, as they were prepared, so that a further call about one starts at once."""

import threading
from typing import Any

_TEXTS = 64
_TOKENS = 2_000_000  # of all but the newest text


class PreparedTexts:
    def __init__(self) -> None:
        self._texts: dict[Any, Any] = {}  # the newest last
        self._lock = threading.Lock()

    def get(self, preprocessor: Any, source: Any) -> Any:
        """The turns or the document, tokenised."""
        key = preprocessor.encoder, tuple(source) if isinstance(source, list) else source
        with self._lock:
            found = self._texts.pop(key, None)
        found = found or preprocessor.tokenise(source)
        with self._lock:
            while len(self._texts) >= _TEXTS or sum(text.length for text in self._texts.values()) > _TOKENS:
                del self._texts[next(iter(self._texts))]
            self._texts[key] = found
        return found

    def clear(self) -> None:
        with self._lock:
            self._texts.clear()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()  # users' text does not go into a copy or a pickle of the model
