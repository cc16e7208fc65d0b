"""Train and score each row of an ablation plan, and print tables with bootstrap intervals.

python benchmarks/ablations.py [recipes/ablations.json] [--data-dir DIR] [--output-dir runs/ablations] [--only ROW...]

A finished row is not run again, and one that was cut short goes on, so the command can be repeated until all are done.
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any, NamedTuple

from intervals import Scores, bleu_scores, span_scores

from modeling_quisg.speakers import Roster
from modeling_quisg.training.sources import Source, load_examples


class Row(NamedTuple):
    table: str
    name: str
    script: str
    recipe: dict[str, Any]
    paper: str
    needs: set[str]  # the rows whose models it uses

    @property
    def folder(self) -> Path:
        return Path(self.recipe["output_dir"])

    @property
    def done(self) -> bool:
        return (self.folder / "metrics.json").exists()


def rows_of(plan: dict[str, Any], output: Path) -> Iterator[Row]:
    """A row's `set` overrides its table's recipe. "@name" stands for the folder of an earlier row."""

    def placed(value: Any, named: set[str]) -> Any:
        if isinstance(value, list):
            return [placed(item, named) for item in value]
        if not (isinstance(value, str) and value.startswith("@")):
            return value
        named.add(value[1:])
        return str(output / value[1:])

    for table, own in plan.items():
        for name, row in own["rows"].items():
            recipe = own["recipe"] | row.get("set", {}) | {"output_dir": f"@{name}"}
            recipe["model_options"] = own["recipe"].get("model_options", {}) | row.get("model_options", {})
            named: set[str] = set()
            recipe = {key: placed(value, named) for key, value in recipe.items()}
            yield Row(table, name, own["script"], recipe, row.get("paper", ""), named - {name})


def run(row: Row, data_dir: str | None) -> None:
    row.folder.mkdir(parents=True, exist_ok=True)
    if not row.recipe["do_train"]:  # the script would not save over the ensemble of an attempt that was cut short
        (row.folder / "config.json").unlink(missing_ok=True)
    (recipe := row.folder / "recipe.json").write_text(json.dumps(row.recipe, indent=1))
    command = [sys.executable, "-m", f"modeling_quisg.training.{row.script}", str(recipe)]
    subprocess.run([*command, "--data_dir", data_dir] if data_dir else command, check=True, stdout=sys.stderr)


def run_all(rows: list[Row], jobs: int, data_dir: str | None) -> None:
    """Up to `jobs` at a time, each after those that it needs. None starts after a failure or Ctrl-C."""
    waiting, running = [*rows], dict[Future[None], Row]()
    with ThreadPoolExecutor(jobs) as pool:
        while waiting or running:
            unfinished = {row.name for row in (*waiting, *running.values())}
            for row in [row for row in waiting if not row.needs & unfinished][: jobs - len(running)]:
                waiting.remove(row)
                running[pool.submit(run, row, data_dir)] = row
            if not running:
                raise ValueError(f"These rows need each other: {sorted(unfinished)}.")
            for job in wait(running, return_when=FIRST_COMPLETED).done:
                del running[job]
                job.result()


def columns(row: Row, source: Source, examples: list[Any]) -> dict[str, Scores]:
    name = source.name + "_gold_spans" * row.recipe.get("gold_spans", False)
    found = {own["id"]: own for own in json.loads((row.folder / f"eval_{name}_predictions.json").read_bytes())}
    results = [found[example.id] for example in examples]
    if row.script == "run_generation":
        return {"BLEU": bleu_scores(examples, [result["answer"] for result in results])}
    exact, f1 = span_scores(examples, [result["answer"] for result in results])
    if "grounding" in results[0]:
        return {"F1": f1, "EM": exact}
    named = [bool(Roster(turn.speaker for turn in e.turns).mentions(e.question)) for e in examples]
    return {"F1": f1, "EM": exact, "F1, with a name": f1.where(named), "F1, without": f1.where([not x for x in named])}


def print_table(rows: list[Row], source: Source, data_dir: str | None) -> None:
    """Differences are from the first row, on the same resamples."""
    grounded = rows[0].script == "run_generation" or rows[0].recipe.get("task") == "selector"
    examples = load_examples(source, "dev", data_dir, grounded)
    scores = [columns(row, source, examples) for row in rows]
    lead, extras = next(iter(scores[0])), ["exact_match_at_5", "key_utterance_recall", "key_utterances"]
    metrics = [json.loads((row.folder / "metrics.json").read_bytes()) for row in rows]
    extras = [name for name in extras if f"eval_{source.name}_{name}" in metrics[0]]
    header = [f"{rows[0].table}, {source.name}", *scores[0], f"{lead} against {rows[0].name}", *extras, "paper"]
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row, own, logged in zip(rows, scores, metrics, strict=True):
        cells = [row.name, *(str(column.interval()) for column in own.values())]
        cells.append(str(own[lead].interval(against=scores[0][lead])) if row is not rows[0] else "")
        values = (logged.get(f"eval_{source.name}_{name}") for name in extras)
        print(f"| {' | '.join([*cells, *('' if x is None else f'{x:.1f}' for x in values), row.paper])} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("plan", nargs="?", type=Path, default=Path("recipes/ablations.json"))
    parser.add_argument("--data-dir")
    parser.add_argument("--output-dir", type=Path, default=Path("runs/ablations"))
    parser.add_argument("--only", nargs="*", metavar="ROW", help="run only these; the tables show all that are done")
    parser.add_argument("--jobs", type=int, default=1, help="rows to run at once; several can share a GPU")
    args = parser.parse_args()
    plan = json.loads(args.plan.read_bytes())
    rows = list(rows_of(plan, args.output_dir))
    if unknown := set(args.only or ()) - {row.name for row in rows}:
        parser.error(f"the plan has no row {sorted(unknown)}")
    for row in (row for row in rows if row.done):
        if json.loads((row.folder / "recipe.json").read_bytes()) != row.recipe:
            parser.error(f"{row.folder} was run with other settings. Remove it, or pass a new --output-dir")
    left = [row for row in rows if not row.done and (args.only is None or row.name in args.only)]
    run_all(left, args.jobs, args.data_dir)
    for table, own in plan.items():
        done = [row for row in rows if row.table == table and row.done]
        for source in own["recipe"]["eval_data"] if done else ():
            print_table(done, Source.parse(source), args.data_dir)


if __name__ == "__main__":
    main()
