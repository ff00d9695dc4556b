"""The size of a batch. A GPU's errors are mocked."""

import pytest
import torch

from bench import InputError
from bench.scoring.batching import Halving, fitting_batch

TOO_LARGE = [
    torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB"),
    MemoryError(),
    *map(
        RuntimeError,
        [
            "CUDA error: out of memory",
            "MPS backend out of memory (MPS allocated: 17.9 GB)",
            "Invalid buffer size: 16.00 GB",
            "DefaultCPUAllocator: can't allocate memory: you tried to allocate 8589934592 bytes",
            "DefaultCPUAllocator: not enough memory: you tried to allocate 8589934592 bytes.",
            "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
            "cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED",
            "GET was unable to find an engine to execute this computation",
            "Unable to find a valid cuDNN algorithm to run convolution",
            "Expected canUse32BitIndexMath(input) && canUse32BitIndexMath(output) to be true, but got false.",
            "input tensor must fit into 32-bit index math",
            "upsample_nearest_nhwc only supports output tensors with less than INT_MAX elements",
        ],
    ),
    Exception("[ONNXRuntimeError] : 6 : RUNTIME_EXCEPTION : Failed to allocate memory for requested buffer"),
]


@pytest.mark.parametrize("error", TOO_LARGE, ids=lambda error: str(error)[:30])
def test_a_batch_that_is_too_large_is_halved_and_every_row_is_done_once(error):
    def work(rows):
        if rows.stop - rows.start > 5:
            raise InputError("The generator raised something.") from error
        return list(range(rows.start, rows.stop))

    batch = Halving(16)
    assert [row for part in batch.map(work, 18) for row in part] == list(range(18))
    assert batch.size == 4


@pytest.mark.parametrize(("error", "sizes"), [(RuntimeError("shapes differ"), [8]), (MemoryError(), [8, 4, 2, 1])])
def test_another_error_is_raised_at_once_and_so_is_one_image_that_does_not_fit(error, sizes):
    tried = []

    def work(rows):
        tried.append(rows.stop)
        raise error

    with pytest.raises(type(error)):
        Halving(8).map(work, 8)
    assert tried == sizes


@pytest.mark.parametrize(("precision", "width"), [("float32", 4), ("bfloat16", 2)])
@pytest.mark.parametrize("elements", [2**18, 2**24, 32 * 1025**2])
@pytest.mark.parametrize("gigabytes", [4, 24, 80, 141])
def test_a_batch_fits_and_has_no_tensor_of_two_to_the_31_elements(gigabytes, elements, precision, width):
    """In the worst case, a single tensor is all of the peak."""
    size = fitting_batch(gigabytes * 2**30, elements * width, precision)
    assert size >= 16
    assert size * elements < 2**31
    assert size * elements * width <= 0.6 * gigabytes * 2**30
