"""Loads a cubin, copies a launch's memory to the GPU, and runs or times it."""

from __future__ import annotations

import contextlib
import ctypes
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from explorer.frontend.arguments import Array, Descriptor
from explorer.frontend.program import Parameter
from explorer.system.native import capture_stderr
from explorer.targets.base import LaunchError, PlacedInputs
from explorer.targets.gpu import driver, parameters, timing
from explorer.targets.gpu.binary import Binary

_GRID_LIMITS = (2**31 - 1, 65535, 65535)
_ALIGNMENT = 256
_STATIC_SHARED_LIMIT = 48 << 10
_PORTABLE_CLUSTER = 8


class DeviceLaunch:
    """One launch with everything on the GPU. `cleanup` frees it all."""

    def __init__(
        self,
        binary: Binary,
        signature: Sequence[Parameter],
        tensor_maps: Sequence[dict[str, Any]],
        call: PlacedInputs,
        cleanup: contextlib.ExitStack,
    ) -> None:
        self._gpu = driver.enter_context()
        self._cleanup = cleanup
        self._regions = call.regions
        self._function = self._load(binary)
        self._config = _config(binary, call.grid)
        self._bases = [self._place(call, number) for number in range(len(call.regions))]
        for base, region in zip(self._bases, call.regions, strict=True):
            driver.call("cuMemcpyHtoD", base, region.ctypes.data, region.nbytes)
        values = list(
            parameters.packed(
                signature, call.arguments, lambda array: self._bases[array.region] + array.offset, tensor_maps
            )
        )
        blocks = math.prod(call.grid) * binary.num_ctas
        for size in (binary.global_scratch, binary.profile_scratch):
            values.append(parameters.scalar("u64", self._allocate(size * blocks)))
        if len(values) != binary.parameter_count:
            raise LaunchError(
                f"The PTX takes {binary.parameter_count} parameters, but the launch has {len(values)}, "
                "two scratch pointers included. An edit must keep the kernel's signature."
            )
        # Padded, so that the driver stays inside a buffer whatever width an edit gave its parameter.
        self._values = [ctypes.create_string_buffer(value, 4096) for value in values]
        self._pointers = np.array([ctypes.addressof(value) for value in self._values], np.uint64)

    def run(self) -> None:
        with capture_stderr() as said:
            try:
                self._start()
                driver.call("cuCtxSynchronize")
            except LaunchError as error:  # The driver prints a failed assert, once for each thread.
                raise LaunchError("\n".join([str(error), *said().splitlines()[:1]])) from None
        for base, region in zip(self._bases, self._regions, strict=True):
            driver.call("cuMemcpyDtoH", region.ctypes.data, base, region.nbytes)

    def time(self, written: Sequence[int], budget: float) -> list[float]:
        ranges = [(self._bases[number], self._regions[number].nbytes) for number in written]
        return timing.timings(self._start, ranges, budget)

    def _start(self) -> None:
        driver.call("cuLaunchKernelEx", self._config, self._function, self._pointers.ctypes.data, 0)

    def _place(self, call: PlacedInputs, region: int) -> int:
        """An address for a region at which its first array starts as a fresh GPU allocation would.

        Only misalignment within 16 bytes is kept, since Triton specialises on that. The rest is an accident
        of the host's allocator, and can halve a kernel's speed.
        """
        arrays = (value.base if isinstance(value, Descriptor) else value for value in call.arguments)
        starts = [array.span[0] for array in arrays if isinstance(array, Array) and array.region == region]
        first = min(starts, default=0) // 16 * 16
        return self._allocate(call.regions[region].nbytes + _ALIGNMENT) + -first % _ALIGNMENT

    def _allocate(self, size: int) -> int:
        return self._cleanup.enter_context(driver.memory(size)) if size else 0

    def _load(self, binary: Binary) -> Any:
        if binary.shared > self._gpu.shared_memory:
            raise LaunchError(
                f"The kernel needs {binary.shared:,} bytes of shared memory, and the {self._gpu.name} has "
                f"{self._gpu.shared_memory:,}. Use smaller blocks or a lower num_stages."
            )
        try:
            module = driver.call("cuModuleLoadData", binary.cubin)
        except LaunchError as error:
            raise LaunchError(f"{driver.why_too_old(self._gpu) or ''} {error}".strip()) from None
        self._cleanup.callback(driver.api().cuModuleUnload, module)
        function = driver.call("cuModuleGetFunction", module, binary.name.encode())
        attributes = driver.api().CUfunction_attribute
        most = driver.call("cuFuncGetAttribute", attributes.CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function)
        if binary.threads > most:
            raise LaunchError(
                f"The kernel needs {binary.threads} threads, and the {self._gpu.name} can give it {most}. "
                "Lower num_warps."
            )
        if binary.shared > _STATIC_SHARED_LIMIT:
            shared = attributes.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            prefer_shared = driver.api().CUfunc_cache.CU_FUNC_CACHE_PREFER_SHARED
            driver.call("cuFuncSetCacheConfig", function, prefer_shared)
            driver.call("cuFuncSetAttribute", function, shared, binary.shared)
        if binary.num_ctas > _PORTABLE_CLUSTER:
            large_cluster = attributes.CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED
            driver.call("cuFuncSetAttribute", function, large_cluster, 1)
        return function


def _config(binary: Binary, grid: tuple[int, int, int]) -> Any:
    cuda = driver.api()
    blocks = (grid[0] * binary.num_ctas, grid[1], grid[2])
    if any(size > limit for size, limit in zip(blocks, _GRID_LIMITS, strict=True)):
        raise LaunchError(f"The grid {grid} is too large: CUDA allows {_GRID_LIMITS}.")
    attributes = []

    def add(name: str) -> Any:
        attributes.append(cuda.CUlaunchAttribute())
        attributes[-1].id = getattr(cuda.CUlaunchAttributeID, f"CU_LAUNCH_ATTRIBUTE_{name}")
        return attributes[-1].value

    if binary.cooperative:
        add("COOPERATIVE").cooperative = 1
    if binary.num_ctas > 1:
        cluster = add("CLUSTER_DIMENSION").clusterDim
        cluster.x, cluster.y, cluster.z = binary.num_ctas, 1, 1
        spread = cuda.CUclusterSchedulingPolicy.CU_CLUSTER_SCHEDULING_POLICY_SPREAD
        add("CLUSTER_SCHEDULING_POLICY_PREFERENCE").clusterSchedulingPolicyPreference = spread
    config = cuda.CUlaunchConfig()
    config.gridDimX, config.gridDimY, config.gridDimZ = blocks
    config.blockDimX, config.blockDimY, config.blockDimZ = binary.threads, 1, 1
    config.sharedMemBytes = binary.shared
    config.attrs, config.numAttrs = attributes, len(attributes)
    return config
