/* Stands in for the libcuda.so.1 of CUDA VERSION, such as 12040, with one card. Its kernels do nothing. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

int cuInit(unsigned flags) { return 0; }
int cuDriverGetVersion(int *version) { return *version = VERSION, 0; }
int cuDeviceGet(int *device, int ordinal) { return *device = 0; }
int cuDeviceGetName(char *name, int size, int device) { return strcpy(name, "Stand-in"), 0; }
int cuDeviceGetAttribute(int *value, int attribute, int device) {
  *value = attribute == 75 ? 9 : attribute == 76 ? 0 : 1 << 16;
  return 0;
}
int cuEventElapsedTime(float *milliseconds, void *start, void *end) { return *milliseconds = 2, 0; }

#if VERSION >= 12000
static int succeed(void) { return 0; }
static int handle(void **made) { return *made = succeed, 0; }
static int load(void **module) { return getenv("REFUSE_CUBINS") ? 200 : handle(module); }
static int allocate(void **address, size_t size) { return *address = malloc(size), 0; }
static int copy(void *to, void *from, size_t size) { return memcpy(to, from, size), 0; }
static int most_threads(int *value) { return *value = 1024, 0; }
static int describe(int error, const char **words) { return *words = "device kernel image is invalid", 0; }

int cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags, int *status) {
  struct { const char *name; void *function; } known[] = {
    {"cuDriverGetVersion", cuDriverGetVersion}, {"cuDeviceGet", cuDeviceGet}, {"cuGetErrorString", describe},
    {"cuDevicePrimaryCtxRetain", handle}, {"cuModuleGetFunction", handle}, {"cuEventCreate", handle},
    {"cuModuleLoadData", load}, {"cuMemAlloc", allocate}, {"cuMemcpyHtoD", copy}, {"cuMemcpyDtoH", copy},
    {"cuFuncGetAttribute", most_threads}, {"cuEventElapsedTime", cuEventElapsedTime},
  };
  *function = succeed;
  for (size_t i = 0; i < sizeof known / sizeof *known; i++)
    if (!strcmp(name, known[i].name)) *function = known[i].function;
  if (version > VERSION) *function = NULL; /* A driver lacks the forms of a function that came after it. */
  return *function ? 0 : 1;
}
#endif
