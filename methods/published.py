"""The linear and warped editors that their authors published, for the generator at hand."""

from functools import partial
from pathlib import Path
from typing import Any

from bench.errors import InputError, NotTrainedError
from bench.generators.base import FromNoise
from bench.weights.downloads import WebFile

from .editors.base import Trainable
from .formats.authors import ARGUMENTS, Experiment, load

LINEAR = {
    "SNGAN_MNIST": "rzurpt5gzb14a1q/pretrained_mnist",
    "SNGAN_AnimeFaces": "9aveavgbluvjeu6/pretrained_anime",
    "BigGAN": "zte4oein08ajsij/pretrained_biggan",
    "ProgGAN": "707xjn1rla8nwqc/pretrained_proggan",
    "StyleGAN2": "c3aaq7i6soxmpzu/pretrained_stylegan2_ffhq",
}
WARPED = {
    "SNGAN_MNIST": (
        "sn16j9w6h35nyqv/SNGAN_MNIST-LeNet-K64-D128-LearnGammas-eps0.15_0.25",
        "29212be9a23f4906ce0ef6d3735cd9bdd9f12825f63187a5d1dd6a153fc85a95",
    ),
    "SNGAN_AnimeFaces": (
        "dlmqk8oes723sq8/SNGAN_AnimeFaces-LeNet-K64-D128-LearnGammas-eps0.25_0.35",
        "211a219b66e77844d5babccdf2028daed647e15696d6bb0a7d9b833b110bc245",
    ),
    "BigGAN": (
        "8v72vmehw214u8c/BigGAN-239-ResNet-K120-D256-LearnGammas-eps0.1_0.2",
        "df346b0edb83d11add784bcbb915a78695f6c29435ea1b6165eb70166f5b3995",
    ),
    "ProgGAN": (
        "kw9ozsgo5emx2ef/ProgGAN-ResNet-K200-D512-LearnGammas-eps0.1_0.2",
        "867daac2b516f1ab1282c85bd9a8a14db07cb9095495a2d1591c0efe9b20fcac",
    ),
    "StyleGAN2": (
        "w2bnb1jukcyx2fk/StyleGAN2-1024-W-ResNet-K200-D512-LearnGammas-eps0.1_0.2",
        "2579db60d2f04065f05d3aa86216c0a6f7b04022f2623ba770311c3c3c4a88de",
    ),
}


def _describes(method: str, gan_type: str, path: Path) -> bool:
    """Many folders have an `args.json`, so this one is known by what it says."""
    try:
        experiment = Experiment.open(path.parent)
    except InputError:
        return False
    if (experiment.method, experiment.gan_type) != (method, gan_type) or experiment.weights is None:
        return False
    if method == "linear":  # DeCurvEd's code trains linear editors too, and its authors published none.
        return "num_support_sets" not in experiment.arguments
    name = WARPED[gan_type][0].partition("/")[2]
    sizes = "-K{}-D{}-".format(experiment.first("num_support_sets"), experiment.first("num_support_dipoles"))
    return experiment.weights.name == "support_sets.pt" and (name in path.parts or sizes in name)


def archive(method: str, gan_type: str) -> WebFile:
    address, checksum = WARPED[gan_type] if method == "warped" else (LINEAR[gan_type], "")
    return WebFile(
        ARGUMENTS,
        checksum,
        f"https://www.dropbox.com/s/{address}.tar?dl=1",
        folder=address.partition("/")[2],
        beside=("support_sets.pt", "deformator_*.pt"),
        accepts=partial(_describes, method, gan_type),
        without=f"Keep the folder `models` beside that {ARGUMENTS}.",
    )


class Published:
    def __init__(self, method: str, description: str) -> None:
        self.method, self.__doc__ = method, description

    def weight_files_for(self, generator: Any) -> tuple[WebFile, ...]:
        """`generator` may also be its factory."""
        gan_type, model = getattr(generator, "gan_type", None), getattr(generator, "latent_space", None)
        unknown_checkpoint = isinstance(generator, FromNoise) and not model
        if gan_type not in LINEAR or "car" in (model or "") or unknown_checkpoint:
            return ()
        return (archive(self.method, str(gan_type)),)

    def __call__(self, generator: Any) -> Trainable:
        if not (files := self.weight_files_for(generator)):
            raise NotTrainedError(f"The authors published no {self.method} editor for this generator", self.method)
        experiment = Experiment.open(files[0].fetch().parent)
        # The authors' loader shifts the published linear editor in W, whatever its args.json says.
        in_w = (self.method, experiment.gan_type) == ("linear", "StyleGAN2")
        return load(experiment, generator, "w" if in_w else None)


linear = Published("linear", "LinearGANSpace as Voynov and Babenko trained it.")
warped = Published("warped", "WarpedGANSpace as Tzelepis et al. trained it.")
