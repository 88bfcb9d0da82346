// A stand-in for libcuda that has one GPU, runs nothing, and fails as MOCK_FAULT says.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { OK = 0, OUT_OF_MEMORY = 2, NO_DEVICE = 100, UNSUPPORTED_PTX = 222 };

static int handle_target;

static int is(const char *fault) { return strcmp(getenv("MOCK_FAULT"), fault) == 0; }

static int allocate(void **memory, size_t bytes) {
    return !is("out_of_memory") && (*memory = calloc(1, bytes)) ? OK : OUT_OF_MEMORY;
}

#define SUCCEEDS(name) int name(void) { return OK; }
#define MAKES(name) int name(void **handle) { *handle = &handle_target; return OK; }

SUCCEEDS(cuCtxSetCurrent) SUCCEEDS(cuFuncSetAttribute) SUCCEEDS(cuEventDestroy_v2)
SUCCEEDS(cuMemFreeAsync) SUCCEEDS(cuMemFree_v2) SUCCEEDS(cuMemFreeHost) SUCCEEDS(cuModuleUnload)
SUCCEEDS(cuEventRecord) SUCCEEDS(cuEventSynchronize) SUCCEEDS(cuEventQuery) SUCCEEDS(cuStreamWaitEvent)
SUCCEEDS(cuStreamSynchronize) SUCCEEDS(cuCtxSynchronize)
MAKES(cuStreamCreate) MAKES(cuStreamCreateWithPriority) MAKES(cuEventCreate) MAKES(cuModuleGetFunction)

int cuDriverGetVersion(int *version) { *version = is("old_driver") ? 11040 : 12000; return OK; }
int cuInit(void) { return is("no_device") ? NO_DEVICE : OK; }
int cuDeviceGetCount(int *count) { *count = 1; return OK; }
int cuDeviceGet(int *device) { *device = 0; return OK; }
int cuDeviceGetName(char *name) { strcpy(name, "Mock GPU"); return OK; }
int cuDeviceGetPCIBusId(char *id) { strcpy(id, "0000:01:00.0"); return OK; }
int cuDeviceTotalMem_v2(size_t *bytes) { *bytes = (size_t)8 << 30; return OK; }
int cuGetErrorName(int code, const char **name) { *name = "mock error"; return OK; }
int cuGetErrorString(int code, const char **text) { *text = "mock error"; return OK; }

int cuDeviceGetAttribute(int *value, int attribute) {
    switch (attribute) {
    case 10: *value = 32; break;                      // warp size
    case 75: *value = is("old_gpu") ? 6 : 9; break;   // compute capability
    case 76: *value = 0; break;
    case 5: case 6: case 7: case 97: *value = 65535; break;   // grid, shared memory
    default: *value = 1024;
    }
    return OK;
}

int cuDevicePrimaryCtxRetain(void **context) {
    *context = &handle_target;
    return is("full") ? OUT_OF_MEMORY : OK;
}

int cuModuleLoadData(void **module) {
    *module = &handle_target;
    return is("refuses_ptx") ? UNSUPPORTED_PTX : OK;
}

int cuMemAllocAsync(void **memory, size_t bytes) { return allocate(memory, bytes); }
int cuMemAlloc_v2(void **memory, size_t bytes) { return allocate(memory, bytes); }
int cuMemAllocHost_v2(void **memory, size_t bytes) { *memory = aligned_alloc(4096, bytes); return OK; }
int cuMemcpyHtoDAsync_v2(void *to, void *from, size_t bytes) { memcpy(to, from, bytes); return OK; }
int cuMemcpyDtoDAsync_v2(void *to, void *from, size_t bytes) { memcpy(to, from, bytes); return OK; }
int cuMemcpyDtoHAsync_v2(void *to, void *from, size_t bytes) { memcpy(to, from, bytes); return OK; }

SUCCEEDS(cuLaunchKernel)
