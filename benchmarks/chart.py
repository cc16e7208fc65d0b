"""Draw F1 against speed from the table that `speed.py` prints. It needs the `benchmarks` extra.

python benchmarks/chart.py docs/results.md docs/speed.png
"""

import argparse
import re
from pathlib import Path

from matplotlib.figure import Figure

_ROW = re.compile(r"^\| ([^|]+) \| (ours|stock|onnx) \| ([\d.]+) \|.* ([\d.]+) \|$", re.MULTILINE)
_SYSTEMS = {"ours": ("dialogue-qa", "o"), "onnx": ("ONNX int8", "s"), "stock": ("stock", "^")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", type=Path)
    parser.add_argument("picture")
    args = parser.parse_args()
    rows = _ROW.findall(args.table.read_text(encoding="utf-8"))
    if not rows:
        parser.error(f"{args.table} has no row of that table")
    works = list(dict.fromkeys(work for work, *_ in rows))
    figure = Figure(figsize=(3 * len(works), 3), layout="constrained")
    panels = figure.subplots(1, len(works), sharey=True, squeeze=False)[0]
    for work, panel in zip(works, panels, strict=True):
        for colour, (system, (label, marker)) in enumerate(_SYSTEMS.items()):
            point = [(float(x), float(y)) for *own, x, y in rows if own == [work, system]]
            if not point:
                parser.error(f"{args.table} has no row for {system} on {work}")
            panel.plot(*point[0], marker, color=f"C{colour}", markersize=8)
            panel.annotate(label, point[0], xytext=(0, 8), textcoords="offset points", ha="center")
        right = panel.get_xlim()[1]
        panel.set(title=work, xlabel="questions a second", xlim=(-0.1 * right, 1.2 * right), ylim=(0, 105))
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("F1")
    figure.savefig(args.picture, dpi=110)


if __name__ == "__main__":
    main()
