"""A second device, computed on the CPU, that refuses what a GPU refuses.

Its tensors can't mix with the CPU's or become arrays, and while `waiting` is forbidden, none can be
read back. Importing this changes torch for good, so only a process of its own may.
"""

from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

NAME = "pretend"
aten = torch.ops.aten
_setup_privateuseone_for_python_backend(NAME)
torch.pretend.get_amp_supported_dtype = lambda: [torch.bfloat16]
torch.pretend.device_count = lambda: 1
DEVICE = torch.device(NAME, 0)
READS_BACK = {aten._local_scalar_dense.default, aten.nonzero.default, aten.equal.default}
COPIES = {aten.copy_.default, aten._to_copy.default}
ON_THE_CPU = {
    aten._efficientzerotensor.default: aten.zeros.default,
    aten.convolution_overrideable.default: aten.convolution.default,
    aten.convolution_backward_overrideable.default: lambda grad, x, weight, *rest: (
        aten.convolution_backward(grad, x, weight, weight.shape[:1], *rest)
    ),
}


class OnDevice(Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        tensor = Tensor._make_wrapper_subclass(
            cls, held.shape, held.stride(), held.storage_offset(), dtype=held.dtype, device=DEVICE
        )
        tensor.held = held
        return tensor

    @classmethod
    def __torch_dispatch__(cls, *arguments):
        return MODE.__torch_dispatch__(*arguments)

    def tolist(self):
        return self.cpu().tolist()

    def __deepcopy__(self, _):
        return self.detach().clone().requires_grad_(self.requires_grad)


class Mode(TorchDispatchMode):
    may_wait = True

    def __torch_dispatch__(self, kernel, types, arguments=(), options=None):
        options = dict(options or {})
        tensors = [leaf for leaf in tree_leaves((arguments, options)) if isinstance(leaf, Tensor)]
        there = ends_there = any(isinstance(tensor, OnDevice) for tensor in tensors)
        if options.get("device"):
            ends_there, options["device"] = options["device"].type == NAME, torch.device("cpu")
        elif kernel is aten.copy_.default:
            ends_there = isinstance(arguments[0], OnDevice)
        mixed = there and kernel not in COPIES and any(t.is_cpu and t.ndim for t in tensors)
        indexed = kernel is aten.index.Tensor and isinstance(arguments[0], OnDevice)
        assert indexed or not mixed, f"{kernel} mixes devices"
        masked = indexed and any(tensor.dtype == torch.bool for tensor in tensors[1:])
        waits = there and (kernel in READS_BACK or not ends_there or mixed or masked)
        assert self.may_wait or not waits, f"{kernel} waits for the device"

        held, held_options = tree_map_only(OnDevice, lambda t: t.held, (arguments, options))
        result = (ON_THE_CPU.get(kernel, kernel) if ends_there else kernel)(*held, **held_options)
        if not ends_there or result is None:
            return result
        result = tree_map_only(Tensor, OnDevice, result)
        return return_and_correct_aliasing(kernel, arguments, options, result) if there else result


MODE = Mode()


@contextmanager
def never_waiting():
    MODE.may_wait = False
    try:
        yield
    finally:
        MODE.may_wait = True


def _moved(module, move, recurse=True):
    """As `Module._apply`, which can't turn a parameter into a subclass in place."""
    for layer in module.modules():
        for name, value in layer._parameters.items():
            if value is not None and (new := move(value)) is not value:
                layer._parameters[name] = nn.Parameter(new.detach(), value.requires_grad)
        layer._buffers |= {name: move(value) for name, value in layer.named_buffers(recurse=False)}
    return module


nn.Module._apply = _moved


# A tensor that is made from a list, or indexed by one, bypasses the mode.
@torch.library.impl("aten::empty_strided", "PrivateUse1")
def _empty(size, stride, *, dtype=None, **_):
    return OnDevice(torch.empty_strided(size, stride, dtype=dtype))


@torch.library.impl("aten::_copy_from", "PrivateUse1")
def _copy(source, target, non_blocking=False):
    assert MODE.may_wait, "a copy from a list waits for the device"
    target.held.copy_(source)
    return target
