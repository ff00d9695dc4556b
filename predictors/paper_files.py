"""The weight files of the paper's predictors, as WarpedGANSpace hosts them."""

from bench.weights.downloads import WebFile

WITHOUT = "--predictors compact runs without the paper's files, and is the default on --gan stylegan2-mobile."


def _hosted(folder: str, name: str, key: str, checksum: str) -> WebFile:
    """Describe the file `name` in the archive of `folder`, which Dropbox serves under `key`."""
    return WebFile(name, checksum, f"https://www.dropbox.com/s/{key}/{folder}.tar?dl=1", folder, without=WITHOUT)


S3FD = _hosted(
    "sfd", "s3fd-619a316812.pth", "zejv9acgk62lfbv", "2bea5f1c10110e356eef3f4efd45169100b9c7704eb6e6abd309df58f34452d4"
)
FAIRFACE = _hosted(
    "fairface",
    "fairface_alldata_4race_20191111.pt",
    "xnxd2wnfgzt3og1",
    "0e78ff8b79612e52e226461fb67f6cff43cef0959d1ab2b520acdcc9105d065e",
)
HOPENET = _hosted(
    "hopenet",
    "hopenet_alpha2.pkl",
    "bckhfk4u02sl8lz",
    "8c9d67dd8f82ce3332c43b5fc407dc57674d1f16fbe7f0743e9ad57ede73e33f",
)
CELEBA = _hosted(
    "celeba_attributes",
    "eval_predictor.pth.tar",
    "ulyu428dw620vhi",
    "45276f2df865112c7488fe128d8c79527da252aad30fc541417b9961dfdd9bbc",
)
ARCFACE = _hosted(
    "arcface",
    "model_ir_se50.pth",
    "vumuvgh84mhorx4",
    "edd5854cacd86c17a78a11f70ab8c49bceffefb90ee070754288fa7ceadcdfb2",
)
