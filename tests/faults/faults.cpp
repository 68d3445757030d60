#include "faults/faults.h"

#include <cerrno>
#include <jansson.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

namespace {

bool strikes(Fault kind) {
    if (faults.kind != kind || (faults.countdown-- != 0 && !(faults.struck && faults.lasting))) return false;
    errno = kind == Fault::write ? ENOSPC : ENOMEM;
    faults.struck = true;
    return true;
}

void *counted(void *block) {
    faults.live_blocks += block != nullptr;
    return block;
}

} // namespace

extern "C" {
void *__real_malloc(size_t);
void *__real_calloc(size_t, size_t);
void *__real_realloc(void *, size_t);
void *__real_mmap(void *, size_t, int, int, int, off_t);
void __real_free(void *);
int __real_deflateInit2_(z_streamp, int, int, int, int, int, const char *, int);
int __real_inflateInit2_(z_streamp, int, const char *, int);
ssize_t __real_write(int, const void *, size_t);
int __real_close(int);
int __real_rename(const char *, const char *);

void *__wrap_malloc(size_t size) {
    return strikes(Fault::allocation) ? nullptr : counted(__real_malloc(size));
}
void *__wrap_calloc(size_t count, size_t size) {
    return strikes(Fault::allocation) ? nullptr : counted(__real_calloc(count, size));
}
void *__wrap_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset) {
    return strikes(Fault::allocation) ? MAP_FAILED
                                      : __real_mmap(address, size, protection, flags, fd, offset);
}
void *__wrap_realloc(void *block, size_t size) {
    if (!block) return __wrap_malloc(size);
    return strikes(Fault::allocation) ? nullptr : __real_realloc(block, size);
}
void __wrap_free(void *block) {
    faults.live_blocks -= block != nullptr;
    __real_free(block);
}

// zlib and jansson are shared libraries, so their allocations come here through their own hooks.
static z_streamp hooked(z_streamp z) {
    z->zalloc = [](void *, uInt count, uInt size) { return __wrap_malloc(size_t{count} * size); };
    z->zfree = [](void *, void *block) { __wrap_free(block); };
    return z;
}
int __wrap_deflateInit2_(z_streamp z, int level, int method, int bits, int memory, int strategy,
                         const char *version, int size) {
    return __real_deflateInit2_(hooked(z), level, method, bits, memory, strategy, version, size);
}
int __wrap_inflateInit2_(z_streamp z, int bits, const char *version, int size) {
    return __real_inflateInit2_(hooked(z), bits, version, size);
}
__attribute__((constructor)) static void hook_jansson() { json_set_alloc_funcs(__wrap_malloc, __wrap_free); }

// Under write faults every write is a short one, so that a file can break off at many places.
ssize_t __wrap_write(int fd, const void *bytes, size_t size) {
    if (strikes(Fault::write)) return -1;
    return __real_write(fd, bytes, faults.kind == Fault::write && size > 200 ? 200 : size);
}
int __wrap_fsync(int) { return strikes(Fault::write) ? -1 : 0; }
int __wrap_close(int fd) { return __real_close(fd) != 0 || strikes(Fault::write) ? -1 : 0; }
int __wrap_rename(const char *from, const char *to) {
    return strikes(Fault::write) ? -1 : __real_rename(from, to);
}
}
