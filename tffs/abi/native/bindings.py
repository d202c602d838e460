"""Builds tffs.abi._native. Its declarations are cut from the headers, so each is written once."""

import re
import sys
from pathlib import Path

from cffi import FFI

INCLUDE, NATIVE = "tffs/abi/include", "tffs/abi/native"
HEADERS = [
    f"{INCLUDE}/filesystem_interface.h",
    *(f"{NATIVE}/{name}.h" for name in ("host", "gate", "export")),
]

ffi = FFI()
for header in HEADERS:
    ffi.cdef(re.split(r"/\* cffi: \w+ \*/", Path(header).read_text())[1])
ffi.cdef("""
    void* dlopen(const char* path, int flags);
    void* dlsym(void* library, const char* name);
    int dlclose(void* library);
    char* dlerror(void);
    int new_memory_file(void);
    void free_each(void (*release)(void*), char** pointers, int count);
""")
ffi.set_source(
    "tffs.abi._native",
    """
    #include <dlfcn.h>
    #include <errno.h>
    #include <sys/syscall.h>
    #include <unistd.h>
    #include "export.h"
    #include "gate.h"

    /* Pythons built for an old glibc, such as conda's, lack os.memfd_create. */
    static int new_memory_file(void) {
    #ifdef SYS_memfd_create
      return syscall(SYS_memfd_create, "tffs-plugin", /* MFD_CLOEXEC */ 1);
    #else
      return errno = ENOSYS, -1;
    #endif
    }

    /* A loop in Python would give up the GIL, and queue for it, once for each pointer. */
    static void free_each(void (*release)(void*), char** pointers, int count) {
      for (int i = 0; i < count; i++) release(pointers[i]);
    }
    """,
    sources=[f"{NATIVE}/gate.c", f"{NATIVE}/export.c"],
    depends=HEADERS,
    include_dirs=[INCLUDE, NATIVE],
    libraries=["dl", "pthread"] if sys.platform == "linux" else [],
    define_macros=[("Py_LIMITED_API", "0x030E0000")],
    py_limited_api=True,
    extra_compile_args=["-fvisibility=hidden"],
)
