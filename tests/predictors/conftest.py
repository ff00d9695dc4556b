import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

ADAPTIVE_POOLS = ("aten._adaptive_avg_pool2d", "aten.adaptive_max_pool2d")


class LikeMps(TorchDispatchMode):
    """Fails on what Apple's mps refuses: float64, uneven adaptive pooling, and sampling with border padding."""

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        name = str(operation.overloadpacket)
        if name in ADAPTIVE_POOLS:
            for before, after in zip(arguments[0].shape[-2:], arguments[1], strict=True):
                assert before % after == 0 or after % before == 0, f"{name} from {before} to {after}"
        if name == "aten.grid_sampler_2d":
            assert arguments[3] != 1, "border padding"
        result = operation(*arguments, **keywords or {})
        assert getattr(result, "dtype", None) != torch.float64, f"{name} in float64"
        return result


@pytest.fixture
def like_mps():
    return LikeMps()
