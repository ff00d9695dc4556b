"""Record the leaderboard, and make its tables in the README and the docs, and its picture.

    python -m tools.leaderboard PUBLIC

PUBLIC is the folder of other people's files that results/README.md describes. What is recorded already is kept, so
the same command goes on where it stopped. Without PUBLIC nothing is measured.
"""

import sys
from pathlib import Path

from .pages import write_pages
from .picture import draw_picture
from .plan import LEADERS, SEEDS, Job, jobs
from .record import is_done, measure


def main() -> None:
    if sys.argv[1:]:
        while any(measure(job, Path(sys.argv[1])) for job in jobs()):
            pass
    for job in jobs():
        if not is_done(job):
            print(f"Not yet measured: {job.label} in {job.folder.name}")
    write_pages()
    if all(is_done(Job("compact", SEEDS[0], label)) for label in LEADERS):
        draw_picture()


if __name__ == "__main__":
    main()
