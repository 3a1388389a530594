"""ignoring-case.py BACKING MOUNT: a volume that keeps names as given but ignores case and Unicode form, as APFS does."""
import os
import sys
import unicodedata

from fusepy import FUSE, Operations

BACKING, MOUNT = sys.argv[1:]


def fold(name):
    return unicodedata.normalize("NFD", name.casefold())


def real(path):
    """The backing file that a path names, however it is spelled."""
    file = BACKING
    for name in filter(None, path.split("/")):
        if os.path.isdir(file) and not os.path.lexists(f"{file}/{name}"):
            name = next((other for other in os.listdir(file) if fold(other) == fold(name)), name)
        file = f"{file}/{name}"
    return file


def on_real(call):
    return lambda _, path, *rest: call(real(path), *rest)


class Volume(Operations):
    use_ns = True

    chmod, chown, mkdir, open = map(on_real, (os.chmod, os.lchown, os.mkdir, os.open))
    readlink, rmdir, unlink = map(on_real, (os.readlink, os.rmdir, os.unlink))

    def getattr(self, path, fh=None):
        stats = os.lstat(real(path)) if path else os.fstat(fh)
        plain = {f"st_{key}": getattr(stats, f"st_{key}") for key in "blocks gid ino mode nlink size uid".split()}
        return plain | {f"st_{key}": getattr(stats, f"st_{key}_ns") for key in ("atime", "ctime", "mtime")}

    def readdir(self, path, fh):
        return [".", "..", *os.listdir(real(path))]

    def symlink(self, path, target):
        os.symlink(target, real(path))

    def link(self, path, existing):
        os.link(real(existing), real(path), follow_symlinks=False)

    def rename(self, old, new):
        respelled = f"{real(os.path.dirname(new))}/{os.path.basename(new)}"
        os.rename(real(old), respelled if real(old) == real(new) else real(new))

    def utimens(self, path, times):
        os.utime(real(path), ns=times, follow_symlinks=False)

    def truncate(self, path, length, fh=None):
        os.truncate(real(path), length)

    def create(self, path, mode, fi=None):
        return os.open(real(path), os.O_RDWR | os.O_CREAT, mode)

    def read(self, path, size, offset, fh):
        return os.pread(fh, size, offset)

    def write(self, path, data, offset, fh):
        return os.pwrite(fh, data, offset)

    def release(self, path, fh):
        os.close(fh)


# The kernel must remember no name, since two names can be one file.
NO_CACHE = {"entry_timeout": 0, "attr_timeout": 0, "negative_timeout": 0}
FUSE(Volume(), MOUNT, foreground=True, nothreads=True, use_ino=True, hard_remove=True, **NO_CACHE)
