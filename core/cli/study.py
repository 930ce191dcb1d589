"""`evenhand study`."""

from pathlib import Path
from typing import Any

import click

from ..studies import STUDIES, run, saved
from .terminal import progress_bar, say


@click.command()
@click.argument("name", type=click.Choice(list(STUDIES)))
@click.option("--full", is_flag=True, help="The paper's size. It can take hours, and uses a GPU if there is one.")
@click.option("--json", type=click.Path(dir_okay=False, path_type=Path), metavar="OUT", help="Write every table.")
@click.option("--saved", "shipped", is_flag=True, help="Show the saved run, and compute nothing.")
@click.option("--data", type=click.Path(path_type=Path), metavar="PATH", help="The study's file or folder.")
@click.option("--encoder", metavar="NAME", help="Hub name or folder of another text encoder.")
@click.option("--rows", type=int, metavar="N", help="The most texts or words to use.")
@click.option("--seeds", type=int, metavar="N", help="How many seeds to run.")
@click.option("--epochs", type=int, metavar="N", help="The epochs of fine-tuning, with --full.")
@click.option("--lambdas", metavar="0,1,10", help="The penalty's strengths.")
@click.option("--word", "words", multiple=True, metavar="WORD", help="For words: another word to swap. Repeat it.")
def study(name: str, full: bool, json: Path | None, shipped: bool, **options: Any) -> None:
    """Reproduce an experiment of the two papers, and show its figures beside theirs."""
    from ..data.destinations import check_outputs
    from ..render.terminal import plain
    from ..studies.blocks import opening_blocks, study_blocks
    from ..studies.input_files import study_inputs

    options |= {"words": options["words"] or None, "lambdas": options["lambdas"] and options["lambdas"].split(",")}
    if shipped and (full or any(value is not None for value in options.values())):
        raise click.UsageError("The saved run has settings of its own. Give --saved alone, or leave it out.")
    check_outputs([json] if json else [], study_inputs(options["data"], options["encoder"]))
    with progress_bar() as progress:
        done = saved(name) if shipped else run(name, full, progress=progress, **options)
    if json:
        done.to_json(json)
    say(plain([*opening_blocks(done), *study_blocks(done)]), error=bool(json and not json.is_file()))
