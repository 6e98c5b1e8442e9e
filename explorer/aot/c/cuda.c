/* Written by `explorer compile` for $target. It uses the CUDA context that is current at its first call. */
#include <cuda.h>
#include <stdint.h>

struct tt_arguments {
$fields};

static const unsigned char tt_cubin[] __attribute__((aligned(16))) = {
$cubin
};

enum { TT_THREADS = $threads, TT_SHARED = $shared, TT_CLUSTER = $cluster, TT_SCRATCH = $scratch, TT_COOPERATIVE = $cooperative };

static CUmodule tt_module;
static CUfunction tt_function;
$half_floats
static CUresult tt_load(void) {
  CUfunction function = 0;
  if (tt_function) return CUDA_SUCCESS;
  CUresult error = tt_module ? CUDA_SUCCESS : cuModuleLoadData(&tt_module, tt_cubin);
  if (!error) error = cuModuleGetFunction(&function, tt_module, "$entry");
  if (!error && TT_SHARED > 48 * 1024)
    error = cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, TT_SHARED);
  if (!error && TT_CLUSTER > 8)
    error = cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
  if (!error) tt_function = function;
  return error;
}

static CUresult tt_run(CUstream stream, struct tt_arguments tt_arguments, int64_t x, int64_t y, int64_t z) {
  if (x < 0 || y < 0 || z < 0 || x > INT32_MAX / TT_CLUSTER || (y | z) > 65535) return CUDA_ERROR_INVALID_VALUE;
  if (x * y * z == 0) return CUDA_SUCCESS;
  CUdeviceptr scratch = 0, no_profile = 0;
  CUresult error = tt_load();
  if (!error && TT_SCRATCH > 0) error = cuMemAllocAsync(&scratch, x * y * z * TT_CLUSTER * TT_SCRATCH, stream);
  if (error) return error;

  CUlaunchAttribute attributes[] = {
    {.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value = {.cooperative = TT_COOPERATIVE}},
    {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, .value = {.clusterDim = {TT_CLUSTER, 1, 1}}},
  };
  CUlaunchConfig launch = {
    .gridDimX = x * TT_CLUSTER, .gridDimY = y, .gridDimZ = z,
    .blockDimX = TT_THREADS, .blockDimY = 1, .blockDimZ = 1,
    .sharedMemBytes = TT_SHARED, .hStream = stream, .attrs = attributes, .numAttrs = TT_CLUSTER > 1 ? 2 : 1,
  };
  void *addresses[] = {${addresses}&scratch, &no_profile};
  error = cuLaunchKernelEx(&launch, tt_function, addresses, 0);
  if (scratch) cuMemFreeAsync(scratch, stream);
  return error;
}

$prototype {
  return tt_run(stream, (struct tt_arguments){$values}, $grid);
}

/* If this fails, the first call tries again and returns the error. */
void load_$function(void) {
  tt_load();
}

void unload_$function(void) {
  if (tt_module) cuModuleUnload(tt_module);
  tt_module = 0;
  tt_function = 0;
}
