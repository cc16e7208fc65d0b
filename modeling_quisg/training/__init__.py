"""Training, evaluation and prediction."""

from importlib.util import find_spec

if _missing := [name for name in ("accelerate", "datasets", "evaluate", "peft", "sacrebleu") if not find_spec(name)]:
    raise ImportError(f'Training needs {", ".join(_missing)}: run `pip install ".[train]"` in the checkout.')
