"""`facenet`: identity by facenet-pytorch's Inception-ResNet, on the faces that its MTCNN finds."""

import torch
from torch import Tensor, nn

from bench.weights.checkpoints import fill
from bench.weights.downloads import WebFile
from bench.weights.lookup import fingerprint

from .backbones import resize
from .paper_set import ATTRIBUTE_FILES
from .standard import Standard

WEIGHTS = WebFile(
    "20180402-114759-vggface2.pt",
    "281cebca8662831adb987a874bdcb36e73f5b1c6dc5ee5878f305e985625d99b",
    "https://github.com/timesler/facenet-pytorch/releases/download/v2.2.9/20180402-114759-vggface2.pt",
)
FRAME, SIDE, PEOPLE = 256, 160, 8631
EXTRA = ("facenet", "facenet_pytorch")


class FaceNet(nn.Module):
    """FaceNet trained on VGGFace2: NaN where there is no face."""

    weight_files = (WEIGHTS,)
    pixel_range = (-1.0, 1.0)
    needs_extra = EXTRA

    def __init__(self) -> None:
        from facenet_pytorch import MTCNN, InceptionResnetV1

        super().__init__()
        self.detector = MTCNN(SIDE, min_face_size=FRAME // 5)
        self.network = InceptionResnetV1(classify=True, num_classes=PEOPLE)  # The file has the classifier too.
        fill(self.network, "FaceNet", WEIGHTS.fetch())
        self.network.classify = False
        self.fingerprint = fingerprint(WEIGHTS)
        self.eval()

    def embed(self, images: Tensor) -> Tensor:
        self.detector.device = images.device
        frames = (127.5 * (resize(images.clamp(-1, 1), FRAME) + 1)).round().permute(0, 2, 3, 1)
        embeddings = torch.full((len(images), 512), torch.nan, device=images.device)
        # One at a time: its batch route fails when the images have different numbers of faces.
        faces = {row: face for row, frame in enumerate(frames) if (face := self.detector(frame.cpu())) is not None}
        if faces:
            embeddings[list(faces)] = self.network(torch.stack(list(faces.values())).to(images.device))
        return embeddings


class WithFaceNet(Standard):
    """The attributes of standard, with FaceNet for identity."""

    weight_files = (*ATTRIBUTE_FILES, WEIGHTS)
    needs_extra = EXTRA

    def __init__(self) -> None:
        super().__init__(FaceNet())
