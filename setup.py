"""What pyproject.toml cannot say: native code, a start-up hook, and conformance/ in tffs."""

import sys
from pathlib import Path

from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py

suite = ["tffs.conformance", *(f"tffs.conformance.{p}" for p in find_packages("conformance"))]

# A plain shared library that plugins are linked to as they load. Python never imports it.
host = Extension(
    "tffs.abi.native.host",
    sources=["tffs/abi/native/host.cc", "tffs/abi/native/tsl.cc"],
    depends=["tffs/abi/native/host.h", "tffs/abi/include/filesystem_interface.h"],
    include_dirs=["tffs/abi/include"],
    extra_compile_args=["-std=c++17", "-pthread", "-g0"],
    extra_link_args=(
        ["-pthread", "-Wl,-soname,libtffs.so,-Bsymbolic-functions"]
        if sys.platform == "linux"
        else []
    ),
    py_limited_api=True,
)
waits = Extension(
    "tffs.tensorflow._waits",
    sources=["tffs/tensorflow/waits.c"],
    depends=[f"tffs/tensorflow/{name}.h" for name in ("garbage", "imports", "interpreter")],
    py_limited_api=True,
)


class BuildWithStableNames(build_ext):
    """Python 3.15 would add the platform to each name, and 3.14 would not find the file."""

    def get_ext_filename(self, fullname):
        return fullname.replace(".", "/") + ".abi3.so"


class BuildWithStartupHook(build_py):
    """Adds the .pth file through which fsspec finds tffs URLs with no import."""

    def run(self):
        super().run()
        install = self.get_finalized_command("install")
        top = Path(install.install_lib if self.editable_mode else self.build_lib)
        top.mkdir(parents=True, exist_ok=True)
        self.copy_file("tffs/fsspec/startup.py", str(top / "_tffs_startup.py"))
        (top / "tffs.pth").write_text("import _tffs_startup\n")


setup(
    packages=[*find_packages(include=["tffs", "tffs.*"]), *suite],
    package_dir={"tffs": "tffs", "tffs.conformance": "conformance"},
    package_data={
        "": ["*.pyi"],
        "tffs": ["py.typed"],
        "tffs.abi": ["include/*.h"],
        "tffs.cli": ["templates/*/*.in"],
        "tffs.conformance.reports": ["page.html"],
    },
    include_package_data=False,
    ext_modules=[host, waits],
    cmdclass={"build_ext": BuildWithStableNames, "build_py": BuildWithStartupHook},
    cffi_modules=["tffs/abi/native/bindings.py:ffi"],
    options={"bdist_wheel": {"py_limited_api": "cp314"}},
)
