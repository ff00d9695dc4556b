"""`facenet` and `insightface` through those packages' own code, on stand-in weights."""

import importlib.util
import sys

import numpy as np
import pytest
import torch
from stand_ins import assert_within

import bench
from bench_predictors import facenet, insight
from bench_predictors.backbones import resize


@pytest.fixture(scope="module")
def faces(draft):
    """Two faces, with a blank picture between them."""
    first, second = draft.render(draft.sample(2, 1))
    return torch.stack([first, torch.zeros_like(first), second])


@pytest.mark.parametrize(("name", "module"), [("facenet", "facenet_pytorch"), ("insightface", "insightface")])
def test_a_missing_extra_names_its_install_command_before_any_download(name, module, offline, monkeypatch, capsys):
    find_spec = importlib.util.find_spec
    monkeypatch.delitem(sys.modules, module, raising=False)
    monkeypatch.setattr(importlib.util, "find_spec", lambda asked: None if asked == module else find_spec(asked))
    with pytest.raises(bench.InputError, match=rf"pip install 'latent-edit-bench\[{name}\]'"):
        bench.load_predictors(name)
    assert "Downloading" not in capsys.readouterr().err


def test_facenet_embeds_the_face_that_its_detector_finds(faces, place, predictor_weights):
    from facenet_pytorch import MTCNN, InceptionResnetV1
    from PIL import Image

    torch.manual_seed(0)
    network = InceptionResnetV1(classify=True, num_classes=8631).eval()
    for weight in (weight for weight in network.parameters() if weight.ndim == 4):
        torch.nn.init.kaiming_normal_(weight)
    place("20180402-114759-vggface2.pt", network.state_dict())
    network.classify, predictors = False, bench.load_predictors("facenet")
    embeddings = predictors.embed(faces)

    photos = [Image.fromarray((127.5 * (face.clamp(-1, 1) + 1)).byte().permute(1, 2, 0).numpy()) for face in faces[::2]]
    wanted = network(torch.stack([MTCNN()(photo.resize((256, 256))) for photo in photos]))
    assert embeddings[1].isnan().all()
    assert torch.cdist(embeddings[::2], wanted).argmin(dim=1).tolist() == [0, 1]
    assert "race" in predictors.steps

    with torch.autocast("cpu", torch.bfloat16):
        lowered = predictors.embed(faces[:1])
    assert lowered.dtype == torch.float32
    assert torch.cdist(lowered, wanted).argmin() == 0
    assert {weight.device.type for weight in predictors.to("meta").identity.find_face.detector.parameters()} == {"cpu"}


def test_facenet_cuts_the_same_face_under_bfloat16(faces):
    frame = (127.5 * (resize(faces[:1], 256)[0] + 1)).round().permute(1, 2, 0)
    find_face = facenet.FaceFinder()
    with torch.autocast("cpu", torch.bfloat16):
        lowered = find_face(frame)
    assert torch.equal(lowered, find_face(frame))


def save_onnx(path, side, outputs):
    """A network whose outputs are each `constant + colours @ slopes`, `colours` being the input's channel means."""
    import onnx
    from onnx import helper, numpy_helper

    nodes = [
        helper.make_node("GlobalAveragePool", ["input"], ["pooled"]),
        helper.make_node("Flatten", ["pooled"], ["colours"]),
    ]
    tensors, results = [], []
    for number, (constant, slopes) in enumerate(outputs):
        tensors += [numpy_helper.from_array(np.float32(constant), f"c{number}")]
        tensors += [numpy_helper.from_array(np.float32(slopes), f"s{number}")]
        nodes += [helper.make_node("MatMul", ["colours", f"s{number}"], [f"m{number}"])]
        nodes += [helper.make_node("Add", [f"m{number}", f"c{number}"], [f"out{number}"])]
        results += [helper.make_tensor_value_info(f"out{number}", onnx.TensorProto.FLOAT, np.shape(constant))]
    image = helper.make_tensor_value_info("input", onnx.TensorProto.FLOAT, [1, 3, side, side])
    graph = helper.make_graph(nodes, path.stem, [image], results, tensors)
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)]), path)


@pytest.fixture
def buffalo(place):
    """The detector sees one face in the middle of any picture that is more red than blue."""
    folder, random = place("buffalo_l/placeholder", 0).parent, np.random.default_rng(0)
    counts, middle = [2 * (256 // stride) ** 2 for stride in (8, 16, 32)], 2 * (4 * 8 + 4)
    scores = [np.full((count, 1), -100.0) for count in counts]
    scores[2][middle] = 0.4
    points = [-0.6, -0.5, 0.6, -0.5, 0, 0.2, -0.5, 0.9, 0.5, 0.9]
    detector = [(score, [[2], [0], [-2]]) for score in scores]
    detector += [(np.tile(row, (count, 1)), np.zeros((3, 1))) for row in ([2.0] * 4, points) for count in counts]
    save_onnx(folder / "det_10g.onnx", 256, detector)
    save_onnx(folder / "genderage.onnx", 96, [([[0.3, -0.2, 0.31]], [[1, 0, 0.2], [0, 0, 0], [0, 1, 0]])])
    for name, side, width in [("1k3d68.onnx", 192, 3309), ("w600k_r50.onnx", 112, 512)]:
        save_onnx(folder / name, side, [(random.normal(0, 0.3, (1, width)), random.normal(0, 0.3, (3, width)))])
    return folder


def test_insightface_gives_the_packages_own_answers_before_it_rounds_them(buffalo):
    from insightface.app import FaceAnalysis

    colours = torch.tensor([[200, 90, 40], [0, 0, 255], [201, 90, 40]])
    images, predictors = (
        (colours / 127.5 - 1)[:, :, None, None].expand(-1, -1, 256, 256),
        bench.load_predictors("insightface"),
    )
    scores, embeddings = predictors.score(images), predictors.embed(images)

    theirs = FaceAnalysis(str(buffalo))
    theirs.prepare(0, det_size=(256, 256))
    (face,) = theirs.get(np.tile(np.uint8([40, 90, 200]), (256, 256, 1)))
    assert scores["age"][0].item() == pytest.approx(0.31 + 0.2 * (200 - 127.5) / 128, abs=1e-5)
    assert (round(100 * scores["age"][0].item()), scores["gender"][0] > 0.5) == (face.age, face.sex == "F")
    assert [scores[name][0].item() for name in ("pitch", "yaw", "roll")] == pytest.approx(face.pose, abs=1e-3)
    assert_within(embeddings[0], torch.from_numpy(face.embedding), 1e-5)
    assert 0 < scores["age"][2] - scores["age"][0] < 0.01
    assert all(score[1].isnan() for score in scores.values())
    assert embeddings[1].isnan().all()


CPU, CUDA, CORE_ML = "CPUExecutionProvider", "CUDAExecutionProvider", "CoreMLExecutionProvider"


@pytest.mark.parametrize(
    ("device", "available", "wanted"),
    [
        ("cpu", [CORE_ML, CUDA, CPU], {CPU: {}}),
        ("cuda:1", [CORE_ML, CUDA, CPU], {CUDA: {"device_id": 1, "use_tf32": 0}, CPU: {}}),
        ("cuda:0", [CPU], {CPU: {}}),
        ("mps", [CORE_ML, CPU], {CPU: {}}),
    ],
)
def test_insightface_follows_the_device_or_says_that_it_cannot(device, available, wanted, buffalo, monkeypatch, capsys):
    """The sessions really run on the CPU, as they do where a GPU's provider fails to load."""
    from insightface import model_zoo

    asked, get_model = [], model_zoo.get_model

    def on_the_cpu(path, providers, provider_options):
        asked.append(list(zip(providers, provider_options, strict=True)))
        return get_model(path, providers=[CPU])

    monkeypatch.setattr("onnxruntime.get_available_providers", lambda: available)
    monkeypatch.setattr(model_zoo, "get_model", on_the_cpu)
    bench.load_predictors("insightface", device)
    assert asked == [list(wanted.items())] * 4
    assert ("insightface runs on the CPU" in capsys.readouterr().err) == (device != "cpu")


def test_insightface_is_downloaded_from_where_its_package_gets_it():
    from insightface.utils import storage

    if not hasattr(storage, "model_zoo_download_url"):
        pytest.skip("this release of insightface is older than the address")
    assert {file.url for file in insight.MODELS} == {storage.model_zoo_download_url("buffalo_l.zip")}
