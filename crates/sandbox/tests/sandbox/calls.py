"""Makes each call on files with each kind of path, and prints how it ended and what it left."""

import errno
import os
import stat
from collections.abc import Callable

PATHS = [
    *["file", "file/", "file/x", "dir", "dir/", "dir/.", "dir/..", "dir/../file", "full", "none", "none/", "none/x"],
    *["none/../file", "link", "link/", "dirlink", "dirlink/", "dirlink/x", "dirlink/../file", "dangling", "loop", ""],
]


def opening(flags: int) -> Callable[[str], object]:
    return lambda path: os.close(os.open(path, flags, 0o666))


CALLS: dict[str, Callable[[str], object]] = {
    "read": opening(os.O_RDONLY),
    "read, not through a link": opening(os.O_RDONLY | os.O_NOFOLLOW),
    "write": opening(os.O_WRONLY | os.O_TRUNC),
    "create": opening(os.O_WRONLY | os.O_CREAT),
    "create anew": opening(os.O_RDWR | os.O_CREAT | os.O_EXCL),
    "mkdir": os.mkdir,
    "rmdir": os.rmdir,
    "unlink": os.unlink,
    "mkfifo": os.mkfifo,
    "symlink": lambda path: os.symlink("file", path),
    "link from": lambda path: os.link(path, "new"),
    "link to": lambda path: os.link("file", path),
    "rename from": lambda path: os.rename(path, "new"),
    "rename a file to": lambda path: os.rename("full/x", path),
    "rename a folder to": lambda path: os.rename("full", path),
    "chmod": lambda path: os.chmod(path, 0o751),
    "truncate": lambda path: os.truncate(path, 1),
}

os.umask(0o027)
for number, (name, call, path) in enumerate((name, call, path) for name, call in CALLS.items() for path in PATHS):
    os.makedirs(f"{number}/dir")
    os.chdir(str(number))
    os.mkdir("full")
    for file in ["file", "full/x"]:
        with open(file, "w") as opened:
            opened.write("text")
    for link, target in [("link", "file"), ("dirlink", "dir"), ("dangling", "gone"), ("loop", "loop")]:
        os.symlink(target, link)
    try:
        call(path)
        outcome = "done"
    except OSError as error:
        # Where a path has a slash or dots too many, kernels differ in which error they pick.
        outcome = "failed" if path.endswith(("/", ".")) else errno.errorcode[error.errno or 0]
    found = {f"{top}/{it}": os.lstat(f"{top}/{it}") for top, folders, files in os.walk(".") for it in folders + files}
    left = sorted((it, stat.filemode(found[it].st_mode), found[it].st_size) for it in found)
    print(name, repr(path), outcome, left)
    os.chdir("..")
