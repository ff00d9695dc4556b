"""Predictors for `twisted.Twisted` that a supervised training must notice."""

import torch


class Swapped:
    steps = {"left": 0.1, "right": 0.1}

    def score(self, images):
        return {"left": images[:, 0, 0, -1], "right": images[:, 0, 0, 0]}

    def embed(self, images):
        return images.flatten(1) + 1


class Constant(Swapped):
    def score(self, images):
        return super().score(images) | {"right": torch.ones(len(images))}


class Blind(Swapped):
    darkest = torch.inf

    def score(self, images):
        is_seen = images[:, 0, 0, 0] > self.darkest
        return {name: scores.where(is_seen, torch.nan) for name, scores in super().score(images).items()}


class HalfBlind(Blind):
    darkest = 0
