"""A script in the form of those that Inductor writes for a GPU."""

import torch
from torch._C import _cuda_getCurrentRawStream as get_raw_stream
from torch._inductor.async_compile import AsyncCompile
from torch._inductor.utils import print_performance

empty_strided_cuda = torch._C._dynamo.guards._empty_strided_cuda
async_compile = AsyncCompile()

triton_poi_fused_neg_0 = async_compile.triton(
    "triton_poi_fused_neg_0",
    """
import triton
import triton.language as tl
from torch._inductor.runtime import triton_helpers, triton_heuristics
from torch._inductor.runtime.hints import DeviceProperties
triton_helpers.set_driver_to_gpu()

@triton_heuristics.pointwise(
    size_hints={'x': 4096},
    filename=__file__,
    triton_meta={
        'signature': {'in_ptr0': '*fp32', 'out_ptr0': '*fp32', 'xnumel': 'i32', 'XBLOCK': 'constexpr'},
        'device': DeviceProperties(type='cuda', index=0, multi_processor_count=132, cc=90, major=9),
        'constants': {},
        'configs': [{(0,): [['tt.divisibility', 16]]}],
    },
    inductor_meta={'grid_type': 'Grid1D', 'kernel_name': 'triton_poi_fused_neg_0', 'mutated_arg_names': []},
)
@triton.jit
def triton_poi_fused_neg_0(in_ptr0, out_ptr0, xnumel, XBLOCK: tl.constexpr):
    xindex = tl.program_id(0) * XBLOCK + tl.arange(0, XBLOCK)
    tl.store(out_ptr0 + xindex, -tl.load(in_ptr0 + xindex, xindex < xnumel), xindex < xnumel)
""",
    device_str="cuda",
)
async_compile.wait(globals())
results = []


def call(x):
    with torch.cuda._DeviceGuard(0):
        torch.cuda.set_device(0)
        buf0 = empty_strided_cuda((3000,), (1,), torch.float32)
        triton_poi_fused_neg_0.run(x, buf0, 3000, stream=get_raw_stream(0))
    results.append(buf0)
    return buf0


print_performance(lambda: call(torch.ones(3000, device="cuda:0")), times=10, repeat=10)
