"""`bench check`: hold a run to another run, or to the paper."""

from pathlib import Path

from ...errors import InputError
from ...runs.read import read_results
from ...runs.sources import PUBLISHED
from .cells import Verdict
from .paper import COMMUTING, against_paper
from .runs import against_run


def check(folder: Path, against: str) -> Verdict:
    """Compare a run with a source. Folders that have lost rows are not refused, since the check is to find that."""
    run, verdict = read_results(folder.expanduser(), samples=False, whole=False), Verdict()
    if against == PUBLISHED:
        against_paper(run, verdict)
    else:
        against_run(run, read_results(Path(against).expanduser(), samples=False, whole=False), verdict)
    if not verdict.passed + verdict.failed:
        lack = (
            f"no method is labelled {' or '.join(COMMUTING)}" if against == PUBLISHED else f"{against} holds no figure"
        )
        raise InputError(f"There is nothing to check: {lack}. Labels are set with --method LABEL=SPEC.")
    return verdict
