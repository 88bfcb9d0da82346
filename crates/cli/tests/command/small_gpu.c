// A Vulkan driver that is the one at REAL_DRIVER, but refuses each allocation above MOST_BYTES.
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef void *(*Lookup)(void *owner, const char *name);
typedef struct { int32_t type; void *next; uint64_t bytes; } AllocateInfo;
enum { OUT_OF_DEVICE_MEMORY = -2 };

static Lookup real_lookup;
static int32_t (*real_allocate)(void *, const AllocateInfo *, void *, void *);

static void *real(const char *name) { return dlsym(dlopen(getenv("REAL_DRIVER"), RTLD_NOW), name); }

static int32_t allocate(void *device, const AllocateInfo *info, void *callbacks, void *memory) {
    if (info->bytes <= strtoull(getenv("MOST_BYTES"), 0, 10))
        return real_allocate(device, info, callbacks, memory);
    puts("refused");
    fflush(stdout);
    return OUT_OF_DEVICE_MEMORY;
}

static void *lookup(void *device, const char *name) {
    if (strcmp(name, "vkAllocateMemory")) return real_lookup(device, name);
    real_allocate = real_lookup(device, name);
    return allocate;
}

void *vk_icdGetInstanceProcAddr(void *instance, const char *name) {
    void *found = ((Lookup)real("vk_icdGetInstanceProcAddr"))(instance, name);
    if (strcmp(name, "vkGetDeviceProcAddr")) return found;
    real_lookup = found;
    return lookup;
}

int32_t vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t *version) {
    return ((int32_t (*)(uint32_t *))real("vk_icdNegotiateLoaderICDInterfaceVersion"))(version);
}
