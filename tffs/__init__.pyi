# For type checkers and editors, which cannot see the names that are imported at first use.

from tffs import api
from tffs.api import Entry as Entry
from tffs.api import Filesystem as Filesystem
from tffs.discovery import hookimpl as hookimpl
from tffs.errors import Code as Code
from tffs.errors import PluginError as PluginError
from tffs.ops import Stat as Stat
from tffs.registry import load_plugin as load_plugin
from tffs.registry import register as register

__version__: str
filesystem = Filesystem

copy = api.anywhere.copy
exists = api.anywhere.exists
glob = api.anywhere.glob
isdir = api.anywhere.isdir
listdir = api.anywhere.listdir
makedirs = api.anywhere.makedirs
mkdir = api.anywhere.mkdir
mmap = api.anywhere.mmap
open = api.anywhere.open
read_bytes = api.anywhere.read_bytes
read_many = api.anywhere.read_many
read_ranges = api.anywhere.read_ranges
remove = api.anywhere.remove
rename = api.anywhere.rename
rmdir = api.anywhere.rmdir
rmtree = api.anywhere.rmtree
scandir = api.anywhere.scandir
sign = api.anywhere.sign
stat = api.anywhere.stat
walk = api.anywhere.walk
write_bytes = api.anywhere.write_bytes
write_many = api.anywhere.write_many

def get_include() -> str: ...
def register_fsspec(*schemes: str) -> None: ...
