"""The `evenhand` command. Exit status: 0 done, 1 the gate failed, 2 bad input, 3 a fault of ours."""

import gc
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..analyses.mitigation.options import RETRAIN_ONLY
from ..analyses.prompt_fixes.options import METHODS
from ..errors import COST, InputError, Notice, is_warning
from ..progress import Progress
from ..settings import Settings
from .flags import Flag, Sectioned, given, setting_options
from .study import study
from .terminal import progress_bar, say

if TYPE_CHECKING:
    from ..data.destinations import InputFiles
    from ..models.evidence import Evidence

PATH, OUT = click.Path(path_type=Path), click.Path(dir_okay=False, path_type=Path)


@click.group(invoke_without_command=True, context_settings={"max_content_width": 120})
@click.version_option(package_name="evenhand")
@click.pass_context
def command(context: click.Context) -> None:
    """\b
    Example:
      evenhand audit hires.csv --protected sex --prediction hired --pdf report.pdf

    Fairness audits of classifiers. With no command, open the dashboard.
    """
    if context.invoked_subcommand is None:
        context.invoke(serve)


@command.command()
@click.option("--port", type=click.IntRange(1, 65535), metavar="N", help="By default, the first free one from 8501.")
@click.option("--host", default="127.0.0.1", show_default=True, metavar="H", help="The address to listen on.")
@click.option("--no-browser", is_flag=True, help="Do not open a browser.")
@click.option("--shared", is_flag=True, help="Treat visitors as strangers. Always so on an address beyond loopback.")
@click.option("--allow-model", multiple=True, metavar="NAME", help="When shared: a model that visitors may use.")
@click.option("--allow-host", multiple=True, metavar="NAME", help="A name that the dashboard is reached by.")
@click.option("--scorer", multiple=True, metavar="NAME=SPEC", help="A model of yours to offer by name. Repeat it.")
def serve(
    port: int | None,
    host: str,
    no_browser: bool,
    shared: bool,
    allow_model: tuple[str, ...],
    allow_host: tuple[str, ...],
    scorer: tuple[str, ...],
) -> None:
    """Open the dashboard."""
    # The dashboard is built on this package, so it is found as a plugin would be, and not imported.
    launch = entry_points(group="evenhand")["dashboard"].load()
    launch(host, port, not no_browser, shared, allow_model, allow_host, scorer)


def _public(flag: str, metavar: str, text: str, kind: Any = str) -> Any:
    return click.option(flag, cls=Flag, section="The hiring summary", type=kind, metavar=metavar, help=text)


def _audit_options(function: Callable[..., None]) -> Callable[..., None]:
    options = [
        click.argument("file", type=PATH, required=False),
        click.option("--config", type=PATH, metavar="TOML", help="Read settings; flags override them."),
        click.option("--json", type=OUT, metavar="OUT", help="Write every table."),
        click.option("--pdf", type=OUT, metavar="OUT", help="Write the report."),
        click.option("--html", type=OUT, metavar="OUT", help="Write the report as one web page."),
        click.option("--xlsx", type=OUT, metavar="OUT", help="Write every table as one workbook."),
        click.option("--markdown", type=OUT, metavar="OUT", help="Write the scorecard, for a job or a pull request."),
        click.option("--junit", type=OUT, metavar="OUT", help="Write the findings as JUnit XML, for CI."),
        click.option("--save", type=OUT, metavar="OUT", help="Write the whole audit, to reopen or compare."),
        click.option("--worksheet", type=OUT, metavar="OUT", help="Write random texts to edit by hand, for --edited."),
        click.option("--title", metavar="TEXT", help="The report's title."),
        click.option("--auditor", metavar="NAME", help="Who signs the report."),
        click.option("--notes", metavar="TEXT", help="Notes for the report."),
        click.option("--conclusion", metavar="TEXT", help="The auditor's conclusion, for page one."),
        click.option("--recommendations", metavar="TEXT", help="The auditor's recommendations, for page one."),
        click.option("--lead", metavar="ID", help="Open with this finding, one of the gravest. Ids are in the JSON."),
        click.option("--comment", nargs=2, multiple=True, metavar="ID TEXT", help="Comment on a finding."),
        click.option("--tool", metavar="NAME", help="The audited tool's name, for the report and the hiring summary."),
        click.option("--include-rows", is_flag=True, help="Put people's own data in every output, rows included."),
        click.option(
            "--estimate", is_flag=True, help="With --prompt or --fine-tune: say what it would take, and stop."
        ),
        _public("--hiring-summary", "OUT", "Write the summary that Local Law 144 has you publish: .pdf or .html.", OUT),
        _public("--distribution-date", "DATE", "When the employer began to use it."),
        _public("--data-source", "TEXT", "The source and explanation of the data; for test data, why it was used."),
        _public("--omission-reason", "TEXT", "With --omit-small-groups: the auditor's justification."),
    ]
    for option in reversed(options):
        function = option(function)
    return setting_options(function)


@command.command(cls=Sectioned, short_help="Audit a table's decisions, or a model's.")
@_audit_options
def audit(**options: Any) -> None:
    """\b
    Example:
      evenhand audit hires.csv --protected sex --prediction hired --pdf report.pdf

    Audit FILE: CSV, TSV, xlsx, Parquet, JSON Lines, SPSS, Stata or SAS, gzipped or not, or a folder of CSV or
    Parquet shards, or a Delta Lake table.
    With no FILE, --edit is tried on templates. --fail-on judges what was audited, even with --retrain.
    """
    _run(options)


_export_option = click.option(
    "--export", type=click.Path(file_okay=False, path_type=Path), metavar="DIR", help="Write the chosen model."
)


@command.command(cls=Sectioned, short_help="Correct your own model's scores, and say what it costs.")
@_audit_options
@_export_option
@click.option("--pick", type=click.Choice(list(METHODS)[1:]), help="With --prompt: choose this fix yourself.")
def correct(**options: Any) -> None:
    """\b
    Example:
      evenhand correct loans.csv --protected sex --label repaid \\
          --score p --threshold 0.5 --features income,debt --export fixed

    Learn corrections on top of --score or --scorer across λ, and choose one. --fail-on judges that model.
    With --prompt, try an instruction, masking and, for an open --model, a correction and erasure inside it.
    """
    _run(options | RETRAIN_ONLY | {"correct": True}, judges_fix=True)


@command.command(cls=Sectioned, short_help="Retrain under a penalty, and choose a model.")
@_audit_options
@_export_option
def retrain(**options: Any) -> None:
    """\b
    Example:
      evenhand retrain loans.csv --protected sex --label repaid \\
          --features income,debt --max-gap 0.05 --export fixed

    Retrain on FILE across λ, beside other mitigations, and choose a model. --fail-on judges that model.
    """
    _run(options | RETRAIN_ONLY, judges_fix=True)


@contextmanager
def _quick_imports() -> Iterator[None]:
    """Modules last until the exit, so the garbage collector need not search them, now or later."""
    is_first = "pandas" not in sys.modules
    gc.disable()
    try:
        yield
    finally:
        if is_first:
            gc.freeze()
        gc.enable()


def _run(options: dict[str, Any], judges_fix: bool = False) -> None:
    """Do the work, write all of the outputs or none, print the summary, and apply the gate."""
    with _quick_imports():
        from ..api import started
        from ..render.terminal import plain
        from ..report.summary import brief
        from .outputs import Outputs

    outputs = Outputs(options)
    roles = given(options) | ({"hiring": True} if options["hiring_summary"] else {})
    with progress_bar(options["include_rows"]) as bar:

        def progress(step: str, fraction: float) -> None:
            bar(step, fraction)
            if options["estimate"] and isinstance(step, Notice) and step.code == COST:
                sys.exit(0)

        def check_settings(settings: Settings, inputs: "InputFiles") -> None:
            if options["estimate"] and not (settings.fine_tune or settings.is_prompted):
                raise InputError("Only fine-tuning and a prompt have an estimate. Give one, or leave out --estimate.")
            _check_pick(options.get("pick"), settings)
            outputs.check_settings(settings, inputs)

        def check_rows(evidence: "Evidence") -> None:
            outputs.check_rows(evidence)
            if evidence.settings.retrain and evidence.settings.fine_tune:
                _say_time(evidence, progress)
                if options["estimate"]:
                    sys.exit(0)

        pending = started(options["file"], options["config"], roles, progress, check_settings, check_rows)
        with pending as done, done.source.keeping_answers():
            done.complete(progress).judged = done.fixing if judges_fix else None
            if options.get("pick"):
                done.pick(list(METHODS).index(options["pick"]))
            progress("Writing", 0)
            shown = outputs.write(done)
    say(plain(brief(shown)), error=any(not path.is_file() for path in outputs.paths.values()))
    if outputs.export and not outputs.has_exported:
        say(f"There is no fix to export, so nothing is written to {outputs.export}.", error=True)
    if done.settings.fail_on and (reasons := done.objections()):
        say(f"The gate failed: {', '.join(reasons)}.", error=True)
        sys.exit(1)


def _check_pick(method: str | None, settings: Settings) -> None:
    if method and not settings.is_prompted:
        raise InputError("Only the fix of a prompt is picked by name. Give --prompt, or leave out --pick.")
    if method not in (None, "instruction", "masking") and not settings.open_model:
        raise InputError(
            f"The fix '{method}' needs the model's weights. Give an open model (--model), or pick another."
        )


def _say_time(evidence: "Evidence", progress: Progress) -> None:
    from ..analyses.mitigation.sentences import time_sentence
    from ..analyses.mitigation.sweep import seconds_to_tune

    say(time_sentence(seconds_to_tune(evidence.before_answers(), evidence.settings, progress)), error=True)


@command.command()
@click.argument("folder", metavar="DIR", type=PATH)
@click.argument("file", type=PATH)
@click.option("--out", type=OUT, required=True, metavar="CSV", help="FILE with the prediction and the probabilities.")
@click.option("--score", metavar="COL", help="For a correction: your model's scores, if not under their old name.")
@click.option("--scorer", metavar="SPEC", help="For a correction of a scorer: that model.")
@click.option("--scorer-request", metavar="SHAPE", help="For an endpoint: the shape of a request, as in an audit.")
@click.option("--scorer-reply", metavar="PATH", help="For an endpoint: where the reply has the probabilities.")
@click.option("--vectors", metavar="FILE.npy", help="For a model that reads vectors: one for each row.")
@click.option(
    "--encoder", "--model", metavar="NAME", help="Where its encoder or language model is now, if it has moved."
)
@click.option("--decimal", type=click.Choice(["point", "comma"]), help="The decimal mark, where numbers leave it open.")
@click.option("--missing", multiple=True, metavar="[COL=]VALUE", help="A code for 'not known', beside training's.")
@click.option("--not-missing", multiple=True, metavar="[COL=]VALUE", help="A real value that looks like such a code.")
@click.option("--sheet", metavar="NAME", help="The sheet of a workbook.")
@click.option("--encoding", metavar="NAME", help="The file's encoding, if not UTF-8, UTF-16 or Windows-1252.")
def predict(folder: Path, file: Path, out: Path, encoder: str | None, **reading: Any) -> None:
    """Apply the model exported to DIR to every row of FILE."""
    from ..analyses.prompt_fixes.exports import opened_export
    from ..api import read_table
    from ..data.destinations import InputFiles, check_outputs
    from ..data.output import csv_bytes, write_files
    from ..models.input_files import input_files, model_files

    settings = Settings.typed(**reading)
    inputs = InputFiles.of_table(file) | model_files(folder) | model_files(encoder) | input_files(settings)
    check_outputs([out], inputs)
    with progress_bar() as progress:
        model = opened_export(folder, encoder, settings)
        inputs.protect(out)  # The scorer's code has loaded its modules and files by now.
        frame, notices = model.apply(read_table(file, settings, model.columns), settings, progress)
    inputs.protect(out)  # It may have read more when it was called.
    write_files({out: csv_bytes(frame, "utf-8")})
    lines = [f"{'WARNING' if is_warning(notice) else 'Notice'}: {notice}" for notice in notices]
    say("\n".join([f"Rows written: {len(frame):,}.", *lines]), error=True)


@command.command()
@click.argument("before", type=PATH)
@click.argument("after", type=PATH)
@click.option("--match", multiple=True, metavar="OLD=NEW", help="A protected column that was renamed.")
@click.option("--json", type=OUT, metavar="OUT", help="Write the tables of changes.")
@click.option("--pdf", type=OUT, metavar="OUT", help="Write the comparison as a report.")
def compare(before: Path, after: Path, match: tuple[str, ...], json: Path | None, pdf: Path | None) -> None:
    """Show who is worse or better off between two saved audits."""
    from ..api import changes
    from ..data.destinations import InputFiles, check_outputs
    from ..data.output import write_files
    from ..render.terminal import plain

    outputs = [path for path in (json, pdf) if path]
    check_outputs(outputs, InputFiles.of(before, after))
    if not all("=" in pair for pair in match):
        raise InputError("A match is the earlier column and the later one, as in --match race=ethnicity.")
    comparison = changes(before, after, match={old: new for old, _, new in (pair.partition("=") for pair in match)})
    write_files(({json: comparison.to_json().encode()} if json else {}) | ({pdf: comparison.to_pdf()} if pdf else {}))
    say(plain(comparison.blocks()), error=any(not path.is_file() for path in outputs))


@command.command()
@click.option("--clear", is_flag=True, help="Delete the stored embeddings and scorers' answers.")
def cache(clear: bool) -> None:
    """Show what Evenhand keeps on this machine."""
    from ..models import cache as embeddings
    from ..render.terminal import plain
    from ..report.cache import cache_blocks

    if clear:
        embeddings.clear()
    say(plain(cache_blocks()))


command.add_command(study)


def main() -> None:
    # Threads that spin while they wait make training several times slower as soon as other work takes a core.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    try:
        command(prog_name="evenhand", windows_expand_args=False)  # Else a value such as * is taken for file names.
    except InputError as error:
        say(f"Error: {error}", error=True)
        sys.exit(2)
    except Exception:  # Python's own status for a crash is 1, which a pipeline would take for a failed gate.
        traceback.print_exc()
        sys.exit(3)
