// A Vulkan driver that is the one at REAL_DRIVER, but has no memory for a storage buffer above
// MOST_BYTES. Staging buffers get theirs, as they do on a GPU with memory of its own.
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef void *(*Lookup)(void *owner, const char *name);
typedef struct { int32_t type; void *next; uint32_t flags; uint64_t bytes; uint32_t usage; } BufferInfo;
enum { OUT_OF_DEVICE_MEMORY = -2, STORAGE = 0x20 };

static Lookup real_lookup;
static int32_t (*real_create)(void *, const BufferInfo *, void *, void *);

static void *real(const char *name) { return dlsym(dlopen(getenv("REAL_DRIVER"), RTLD_NOW), name); }

static int32_t create(void *device, const BufferInfo *info, void *callbacks, void *buffer) {
    if (!(info->usage & STORAGE) || info->bytes <= strtoull(getenv("MOST_BYTES"), 0, 10))
        return real_create(device, info, callbacks, buffer);
    puts("refused");
    fflush(stdout);
    return OUT_OF_DEVICE_MEMORY;
}

static void *lookup(void *device, const char *name) {
    if (strcmp(name, "vkCreateBuffer")) return real_lookup(device, name);
    real_create = real_lookup(device, name);
    return create;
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
