/* A stand-in for libcuda.so.1: two GPUs of 8 GiB in this process's memory, on a clock of their own.
 * CUDA_STAND_IN may be "hang" or "corrupt", for gpu1, or "slow", which makes each wait take real time. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define MEMORY (8ull << 30)
#define HOST -1
static struct { char *at; size_t size; int owner; } blocks[256];
static size_t used[2];
static double milliseconds[2];
static int current;

static int is(const char *mode) { return getenv("CUDA_STAND_IN") && !strcmp(getenv("CUDA_STAND_IN"), mode); }

static int block_of(char *at) {
    for (int n = 0; n < 256; n++)
        if (blocks[n].at <= at && at < blocks[n].at + blocks[n].size) return n;
    abort();
}

static int allocate(char **at, size_t size, int owner) {
    int n = 0;
    while (blocks[n].at) n++;
    *at = blocks[n].at = mmap(0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    blocks[n].size = size, blocks[n].owner = owner;
    return 0;
}

static int release(char *at) {
    int n = block_of(at);
    if (blocks[n].owner != HOST) used[blocks[n].owner] -= blocks[n].size;
    munmap(at, blocks[n].size);
    blocks[n].at = 0, blocks[n].size = 0;
    return 0;
}

int cuInit(unsigned flags) { return 0; }
int cuGetErrorName(int code, const char **name) { return *name = "CUDA_ERROR_OUT_OF_MEMORY", 0; }
int cuDeviceGetCount(int *count) { return *count = 2, 0; }
int cuDeviceGet(int *device, int ordinal) { return *device = 1 - ordinal, 0; } /* CUDA's order is not nvidia-smi's */
int cuDeviceGetUuid(char *uuid, int device) { return memset(uuid, device, 16), 0; }
int cuDeviceGetName(char *name, int size, int device) { return strcpy(name, "Stand-in"), 0; }
int cuDeviceGetPCIBusId(char *id, int size, int device) { return sprintf(id, "0000:F%d:00.0", device), 0; }
int cuDeviceGetAttribute(int *value, int attribute, int device) { return *value = 132, 0; }
int cuDeviceTotalMem_v2(size_t *size, int device) { return *size = MEMORY, 0; }
int cuDeviceCanAccessPeer(int *can, int device, int peer) { return *can = 1, 0; }
int cuDevicePrimaryCtxRetain(intptr_t *context, int device) { return *context = device + 1, 0; }
int cuCtxSetCurrent(intptr_t context) { return current = context - 1, 0; }
int cuCtxEnablePeerAccess(intptr_t peer, unsigned flags) { return 0; }
int cuCtxSynchronize(void) { return 0; }
int cuMemHostAlloc(char **at, size_t size, unsigned flags) { return allocate(at, size, HOST); }
int cuMemFreeHost(char *at) { return release(at); }
int cuMemFree_v2(char *at) { return release(at); }
int cuMemsetD8Async(char *at, int byte, size_t size, void *stream) { return 0; }
int cuEventCreate(double **event, unsigned flags) { return *event = malloc(sizeof(double)), 0; }
int cuEventRecord(double *event, void *stream) { return *event = milliseconds[current], 0; }
int cuEventElapsedTime(float *elapsed, double *start, double *end) { return *elapsed = *end - *start, 0; }
int cuEventDestroy_v2(double *event) { return free(event), 0; }

int cuMemAlloc_v2(char **at, size_t size) {
    if (used[current] + size > MEMORY - (512 << 20)) return 2;
    used[current] += size;
    return allocate(at, size, current);
}

int cuEventSynchronize(double *event) {
    usleep(is("slow") ? 50000 : 0);
    return is("hang") && current == 1 ? pause() : 0;
}

/* Only what the probe reads back is really copied: small pieces, and the first of a run of copies to a peer. */
int cuMemcpyAsync(char *target, char *source, size_t size, void *stream) {
    int to = blocks[block_of(target)].owner, from = blocks[block_of(source)].owner;
    int peer = to != from && to != HOST && from != HOST;
    milliseconds[current] += size / 1e6 / (peer ? 400 : to == from ? 1500 : 50);
    if (size <= 1 << 20 || (peer && memcmp(target, source, 64))) {
        memcpy(target, source, size);
        target[size - 1] ^= peer && from == 1 && is("corrupt");
    }
    return 0;
}
