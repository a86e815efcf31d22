"""The host's files. Every path is taken under one root, and is reached by the rule of paths.py."""

from __future__ import annotations

import contextlib
import errno
import io
import os
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path

from .model.errors import GpufleetError, Refused
from .paths import FolderEntry, Untrusted, host_root, is_ours_alone, make_folder, opened, reach

# No user can make a link in these.
_KERNELS = ("/proc/", "/sys/")


class Files:
    def __init__(self) -> None:
        self.root = host_root()

    def path(self, path: str) -> Path:
        """For a look at a name, or at /proc and /sys. What opens or changes any other file needs `sealed`."""
        return self.root / path.lstrip("/")

    def sealed(self, path: str) -> Path:
        """For code that takes only paths. No other user can change where this one leads, or what we keep there."""
        try:
            with reach(self.root, path) as place:
                place.require_sealed()
        except Untrusted as error:
            raise Refused(f"{path} cannot be used: {error.strerror}.") from None
        except FileNotFoundError:
            self.sealed(os.path.dirname(path))
        return self.path(path)

    def is_sealed(self, path: str) -> bool:
        """For what we can do without."""
        try:
            self.sealed(path)
        except (Refused, OSError):
            return False
        return True

    def why_untrusted(self, path: str) -> str | None:
        """Names a link on the way that will not be followed, so that a plan can refuse before anything is changed."""
        try:
            with reach(self.root, path):
                return None
        except OSError as error:
            return error.strerror if isinstance(error, Untrusted) else None

    def require_trusted(self, path: str) -> None:
        if why := self.why_untrusted(path):
            raise Refused(f"{path} cannot be used: {why}.")

    def exists(self, path: str) -> bool:
        return os.path.exists(self.path(path))

    def glob(self, pattern: str) -> list[str]:
        """Matching paths as the host names them, sorted."""
        return sorted(f"/{found.relative_to(self.root)}" for found in self.root.glob(pattern.lstrip("/")))

    def link(self, path: str) -> str | None:
        try:
            return os.readlink(self.path(path))
        except OSError:
            return None

    def open(self, path: str, flags: int = os.O_RDONLY) -> int:
        """A descriptor, or an OSError. A new file is private."""
        if path.startswith(_KERNELS):
            return os.open(self.path(path), flags)
        with reach(self.root, path, create=bool(flags & os.O_CREAT)) as place:
            return place.open(flags)

    def read_bytes(self, path: str) -> bytes:
        """Raises OSError."""
        with open(path, "rb", opener=self.open) as stream:
            return stream.read()

    def read(self, path: str) -> str | None:
        """A file's text, or None if it cannot be read."""
        try:
            return io.TextIOWrapper(io.BytesIO(self.read_bytes(path)), "utf-8", "replace").read()
        except OSError:
            return None

    def read_exactly(self, path: str) -> str | None:
        """A character for each byte, with line ends as they are, for `rewrite`."""
        try:
            return self.read_bytes(path).decode("latin-1")
        except Untrusted as error:
            raise Refused(f"{path} cannot be used: {error.strerror}.") from None
        except OSError:
            return None

    def value(self, path: str) -> str | None:
        """The content of a one-line file, as in /sys."""
        return (self.read(path) or "").strip() or None

    def write(
        self,
        path: str,
        content: str | bytes,
        *,
        private: bool = False,
        as_it_is: bool = False,
        executable: bool = False,
    ) -> None:
        """Replace a file atomically and durably. Unless private, it is readable by all, whatever the umask.

        With `as_it_is`, one that exists keeps its owner, mode, ACL and security label, and a link to it stays a link.
        """
        mode = 0o755 if executable else 0o600 if private else 0o644
        try:
            with reach(self.root, path, follow=as_it_is, create=True) as place, _replacing(place) as draft:
                if as_it_is and place.status:
                    _copy_attributes(place, draft.fileno())
                else:
                    os.fchmod(draft.fileno(), mode)
                draft.write(content.encode() if isinstance(content, str) else content)
        except OSError as error:
            raise GpufleetError(f"Cannot write {path}: {error.strerror}.") from error

    def rewrite(self, path: str, text: str) -> None:
        """Write back a file that is the operator's too, and that `read_exactly` read."""
        self.write(path, text.encode("latin-1"), as_it_is=True)

    def copy(self, source: str, path: str) -> None:
        """To a private file. Raises OSError."""
        target = reach(self.root, path, follow=False)
        with open(source, "rb", opener=self.open) as old, target as place, _replacing(place) as draft:
            shutil.copyfileobj(old, draft)

    def renumber_device(self, path: str, major: int) -> None:
        """A character device's file keeps its minor number, owner and mode."""
        try:
            with reach(self.root, path, follow=False) as place:
                if old := place.status:
                    os.unlink(place.name, dir_fd=place.folder)
                    os.mknod(place.name, stat.S_IFCHR, os.makedev(major, os.minor(old.st_rdev)), dir_fd=place.folder)
                    os.chown(place.name, old.st_uid, old.st_gid, dir_fd=place.folder)
                    os.chmod(place.name, stat.S_IMODE(old.st_mode), dir_fd=place.folder)
        except OSError as error:
            raise GpufleetError(f"Cannot make {path} again: {error.strerror}.") from error

    def remove(self, path: str) -> None:
        """A file, or a link and not what it leads to."""
        with _removing(path), reach(self.root, path, follow=False) as place:
            os.unlink(place.name, dir_fd=place.folder)

    def remove_folder(self, path: str) -> None:
        """With all that is in it. rmtree follows no link, not even one that appears while it works."""
        with _removing(path), reach(self.root, path, follow=False) as place:
            if place.status and stat.S_ISLNK(place.status.st_mode):
                os.unlink(place.name, dir_fd=place.folder)
            else:
                shutil.rmtree(opened(place.folder) / place.name)

    @contextlib.contextmanager
    def own_folder(self, path: str, mode: int = 0o755) -> Iterator[Path]:
        """Makes a folder that is ours alone, for a program to write in. Raises OSError."""
        with reach(self.root, path, create=True) as place:
            make_folder(place, mode)
            folder = place.open(os.O_RDONLY | os.O_DIRECTORY)
        try:
            if not is_ours_alone(os.fstat(folder), opened(folder)):
                raise Untrusted(f"another user can write to {path}", None)
            yield opened(folder)
        finally:
            os.close(folder)


@contextlib.contextmanager
def _removing(path: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        pass
    except OSError as error:
        raise GpufleetError(f"Cannot remove {path}: {error.strerror}.") from error


@contextlib.contextmanager
def _replacing(place: FolderEntry) -> Iterator[io.BufferedWriter]:
    name, folder = f".{place.name}.new", place.folder
    try:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(name, dir_fd=folder)
        with open(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder), "wb") as draft:
            yield draft
            draft.flush()
            os.fsync(draft.fileno())
        os.rename(name, place.name, src_dir_fd=folder, dst_dir_fd=folder)
    except OSError:
        with contextlib.suppress(OSError):
            os.unlink(name, dir_fd=folder)
        raise
    listing = os.open(".", os.O_RDONLY, dir_fd=folder)
    try:
        os.fsync(listing)
    finally:
        os.close(listing)


def _copy_attributes(place: FolderEntry, draft: int) -> None:
    original = place.open(os.O_RDONLY)
    try:
        status = os.fstat(original)
        os.fchown(draft, status.st_uid, status.st_gid)
        try:
            for name in os.listxattr(original):
                os.setxattr(draft, name, os.getxattr(original, name))
        except OSError as error:
            if error.errno not in (errno.EPERM, errno.ENOTSUP, errno.ENODATA, errno.EINVAL):
                raise
        os.fchmod(draft, stat.S_IMODE(status.st_mode))
    finally:
        os.close(original)
