"""The five networks of the paper's evaluation, which `official` and `standard` read in two ways."""

from typing import Any

from torch import nn

from bench.weights.checkpoints import fill
from bench.weights.lookup import fingerprint

from . import paper_files
from .arcface import ArcFace
from .classifiers import ANGLES, CELEBA_HEADS, CelebA, FairFace, Hopenet
from .s3fd import S3FD

STEPS = dict.fromkeys(["age", "gender", "race", *CELEBA_HEADS], 0.1) | dict.fromkeys(ANGLES, 5.0)
ATTRIBUTE_FILES = (paper_files.S3FD, paper_files.FAIRFACE, paper_files.HOPENET, paper_files.CELEBA)


class PaperSet(nn.Module):
    default_attributes = ("age", "gender", "race", "bangs", "pitch", "yaw")
    weight_files: tuple[Any, ...] = (*ATTRIBUTE_FILES, paper_files.ARCFACE)

    def __init__(self, reading: str, identity: Any = None) -> None:
        """`reading` names the way in which the networks are used, for the fingerprint."""
        super().__init__()
        self.steps = dict(STEPS)
        self.detector, self.fairface, self.hopenet, self.celeba = S3FD(), FairFace(), Hopenet(), CelebA()
        for network, file in zip(self.children(), ATTRIBUTE_FILES, strict=True):
            fill(network, type(network).__name__, file.fetch())
        self.identity = identity or ArcFace()
        self.fingerprint = f"{reading} {fingerprint(*self.weight_files)}"
        self.eval()
