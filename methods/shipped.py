"""The editors that come with the package, trained in the W space of StyleGAN2-FFHQ. See docs/training.md."""

from pathlib import Path

from bench.contracts import Editor, Generator

from .formats import trained as stored

FOLDER = Path(__file__).with_name("trained")


def curvilinear(generator: Generator) -> Editor:
    """Commuting edits along learned curves (DeCurvEd), for FFHQ."""
    return stored.load(FOLDER / "curvilinear", generator, "curvilinear")


def warped(generator: Generator) -> Editor:
    """Edits along learned vector fields (WarpedGANSpace), for FFHQ."""
    return stored.load(FOLDER / "warped", generator, "warped")


def linear(generator: Generator) -> Editor:
    """Learned orthogonal directions (LinearGANSpace), for FFHQ."""
    return stored.load(FOLDER / "linear", generator, "linear")
