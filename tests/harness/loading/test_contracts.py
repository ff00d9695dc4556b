"""What a subclass inherits, and the ranges and precision to which components are held."""

import pytest
import torch
import worlds

import bench

SHORTCUTS = ("fingerprint", "averages_to", "pixel_range", "score_and_embed")


class Parent(worlds.Linear):
    averages_to, pixel_range, default_attributes = 8, (-1, 1), ("age",)

    def __init__(self):
        self.fingerprint = "parent"

    def score(self, images):
        return super().score(images)

    def embed(self, images):
        return super().embed(images)

    def score_and_embed(self, images):
        return self.score(images), self.embed(images)


class Plain(Parent):
    steps = {"age": 0.2}


class Overrides(Parent):
    def score(self, images):
        return super().score(images * self.averages_to)


class Redeclares(Overrides):
    averages_to = 4


class Wrapper:
    def __init__(self):
        self.inner = Parent()

    def __getattr__(self, name):
        return getattr(self.inner, name)

    def embed(self, images):
        return images


def patched():
    predictors = Parent()
    predictors.score = worlds.Linear().score
    return predictors


@pytest.mark.parametrize(
    ("make", "kept"),
    [
        (Parent, SHORTCUTS),
        (Plain, SHORTCUTS),
        (Overrides, ()),
        (Redeclares, ("averages_to",)),
        (Wrapper, ()),
        (patched, ()),
    ],
)
def test_whoever_overrides_a_method_leaves_behind_what_stands_for_it(make, kept):
    traits = bench.ReaderTraits.of(make())
    assert tuple(name for name in SHORTCUTS if getattr(traits, name)) == kept
    assert traits.default_attributes == ("age",)


class Ranged(worlds.Pixels):
    def __init__(self, low, high):
        self.low, self.high = low, high

    def render(self, latents):
        return self.low + (self.high - self.low) * super().render(latents).mul(2).sigmoid()


@pytest.mark.parametrize(("low", "high"), [(0, 1), (-0.1, 1.1), (0, 255), (-0.5, 0.5), (-2.1, 2.6), (-128, 127)])
def test_another_range_of_pixels_is_refused_only_by_a_reader_that_declares_its_own(run, low, high):
    options = {"gan": Ranged(low, high), "index": "age=0", "attributes": "age", "tests": []}
    with pytest.raises(bench.InputError, match="pixels from"):
        run(predictors=Parent(), **options)
    assert len(run(**options)["normalization"]) == 1


def test_the_declared_range_of_pixels_passes(run):
    assert len(run(gan=Ranged(-1.1, 1.1), predictors=Parent(), tests=[])["normalization"]) == 1


def test_no_plug_in_can_turn_tf32_on_for_another(run):
    seen = set()

    class Loud(worlds.Pixels):
        def render(self, latents):
            torch.backends.cuda.matmul.allow_tf32 = True
            return super().render(latents)

    class Watches(worlds.Linear):
        def score(self, images):
            seen.add(torch.backends.cuda.matmul.fp32_precision)
            return super().score(images)

    run(gan=Loud(), predictors=Watches(), tests=[])
    assert seen == {"ieee"}
