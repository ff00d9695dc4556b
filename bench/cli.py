"""The command `bench`. Each command imports what it needs, so that `--help` does not wait for torch."""

import sys
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

from cyclopts import App, CycloptsError, Parameter

from .errors import EditorError, InputError, describe
from .options import TESTS, Options

app = App(
    name="bench",
    help="When an editor changes one attribute of a generated image by a fixed amount, what else does it break?",
    version=lambda: version("latent-edit-bench"),
    default_parameter=Parameter(negative=(), json_list=False),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)


@Parameter(name="*")
@dataclass(kw_only=True)
class RunOptions:
    """The options of `run` and `identify`.

    Args:
        method: An editor, as `[LABEL=]SPEC`: a name, a trained folder, a direction file, a folder of them, or
            `file.py:factory`. Repeat it for each method.
        gan: The generator: a name, a checkpoint or `file.py:factory`. Options follow a colon: `biggan:class=207`.
        predictors: A name or `file.py:factory`. Default: the generator's.
        identity: Another identity network than the predictors' own: an extractor, or a set of predictors.
        out: The run folder. The same command continues in it, and a new method is added to it.
        attributes: As `a,b`. Default: the predictors' own choice, or all that they score.
        groups: Edits to reorder for commutativity, as `a+b,c+d`. Default: the paper's groups, else every pair.
        index: Skip the search for an attribute, as `attribute=K` or `LABEL:attribute=K`. Repeat it for each.
        tests: The tests to run, as `a,b`.
        samples: Latents for commutativity, side effects and identity.
        fid_samples: Latents on each side of the Fréchet distance and KID.
        features: The extractor for those two. Default: the generator's, else the identity embedding.
        reference: A folder of images, or a statistics file, in place of unedited images for those two.
        search_samples: Latents for the search. Default: the paper's 12.
        normalization_samples: Latents for the normalisation.
        search: How indices are identified.
        protocol: `standard`, or `official` for what the paper's code does.
        seed: Decides the pools of latents and the bootstrap.
        batch_size: Images per batch. Default: 16, or the generator's own.
        device: A torch device. Default: cuda if there is one, else cpu.
    """

    method: list[str]
    gan: str
    predictors: str | None = None
    identity: str | None = None
    out: Path = Path(Options.out)
    attributes: str | None = None
    groups: str | None = None
    index: Annotated[list[str], Parameter(show_default=False)] = field(default_factory=list)
    tests: str = ",".join(TESTS)
    samples: int = Options.samples
    fid_samples: int = Options.fid_samples
    features: str | None = None
    reference: Path | None = None
    search_samples: int | None = None
    normalization_samples: int = Options.normalization_samples
    search: str = Options.search
    protocol: str = Options.protocol
    seed: int = Options.seed
    batch_size: int | None = None
    device: str | None = None


def _execute(options: Options) -> int:
    from .runner import execute
    from .tables import show_tables

    results, failed = execute(options)
    show_tables({str(options.out): results})
    print(f"\nIntervals and n are in the CSV files of {options.out}, and LaTeX in {Path(options.out, 'tables')}.")
    for label in failed:
        print(f"bench: '{label}' failed: {results.record['methods'][label]['error']}", file=sys.stderr)
    return 1 if failed else 0


@app.command(sort_key=0)
def run(*, options: RunOptions) -> int:
    """Run the whole protocol, print the tables, and write a run folder."""
    return _execute(Options(**vars(options)))


@app.command(sort_key=1)
def identify(*, options: RunOptions) -> int:
    """Only find each attribute's index and amount. `bench run` on the same folder goes on from there."""
    return _execute(replace(Options(**vars(options)), tests=()))


@app.command(sort_key=2)
def train(
    *,
    method: str,
    gan: str,
    out: Path,
    recipe: str | None = None,
    steps: int | None = None,
    directions: int | None = None,
    batch_size: int | None = None,
    seed: int = 0,
    learning_rate: float | None = None,
    reconstructor: str | None = None,
    linear_type: str | None = None,
    precision: str | None = None,
    compile: bool = False,
    device: str | None = None,
) -> int:
    """Train an editor. Its folder is then a spec for `--method`.

    Args:
        method: `curvilinear`, `warped` or `linear`.
        gan: A differentiable generator: a name, a checkpoint or `file.py:factory`.
        out: The folder. The same command continues in it, and so does one with more `--steps`.
        recipe: `small`, `paper` (for this generator), or a row such as `paper-biggan`. Default: `small` on a CPU,
            else `paper`. It decides the settings that you leave out.
        steps: Steps of the optimiser. With 0 the result is the untrained start.
        directions: Indices to learn.
        batch_size: Pairs of images per step, over all workers.
        seed: Decides the start and the data.
        learning_rate: The editor's.
        reconstructor: `difference`, `lenet` or `resnet18`.
        linear_type: For `linear`: `orthogonal`, `projective` or `plain`.
        precision: Of the generator and the reconstructor, `float32` or `bfloat16`. Default: `bfloat16` on a GPU
            that has it.
        compile: Use torch.compile on the generator and the reconstructor.
        device: A torch device. Default: cuda if there is one, else cpu.
    """
    options = dict(locals())
    from .trainers import train

    train(**options)
    return 0


@app.command(sort_key=3)
def tables(*sources: Path, out: Path | None = None) -> int:
    """Print the tables of run folders, and write them as LaTeX.

    Args:
        sources: Run folders. Methods are ranked only against those measured with the same settings.
        out: The folder for the LaTeX files. Without it, the tables are only printed.
    """
    from .results import read_results
    from .tables import show_tables, write_tables

    if not sources:
        raise InputError("No run folder was given. Write: bench tables RUN ... --out DIR")
    folders = {path.resolve(): path for path in sources}
    names = [path.name for path in folders]
    runs = {
        path.name if names.count(path.name) == 1 else str(given): read_results(given, samples=False)
        for path, given in folders.items()
    }
    if out:
        write_tables(runs, out)
    show_tables(runs)
    return 0


@app.command(name="list", sort_key=4)
def list_components() -> int:
    """Show the installed generators, methods, predictors and extractors, and which weights are present."""
    from .catalogue import show

    show()
    return 0


@app.command(sort_key=5)
def fetch(*names: str) -> int:
    """Download weights ahead of time.

    Args:
        names: Names from `bench list`; a generator brings its default predictors and extractor, and a published
            editor is that of the generators named. Default: what `stylegan2-draft` and `stylegan2-mobile` need.
    """
    from .catalogue import weight_files
    from .weights import fetch_all

    print(*fetch_all(weight_files(names)), sep="\n")
    return 0


@app.command(sort_key=6)
def statistics(
    images: Path, *, out: Path, features: str = "inception", batch_size: int = 16, device: str | None = None
) -> int:
    """Reduce a folder of images to a file for `--reference`, so that runs need not read them again.

    Args:
        images: The folder. Its subfolders count too.
        out: A new `.npz` file.
        features: The extractor, which the runs must use too.
        batch_size: Images per batch.
        device: A torch device. Default: cuda if there is one, else cpu.
    """
    from .statistics import make_statistics

    print(f"{out} holds the statistics of {make_statistics(images, out, features, batch_size, device)} images.")
    return 0


def main(arguments: list[str] | None = None) -> int:
    try:
        return app(arguments, exit_on_error=False, print_error=False) or 0
    except CycloptsError as error:
        print(f"bench: {error} See `bench --help`.", file=sys.stderr)
    except InputError as error:
        print(f"bench: {error}", file=sys.stderr)
    except EditorError as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    except OSError as error:
        print(f"bench: {describe(error)}. Fix that and repeat the command; finished work is kept.", file=sys.stderr)
    except KeyboardInterrupt:
        print("bench: Stopped. The same command goes on from here.", file=sys.stderr)
        return 130
    return 2
