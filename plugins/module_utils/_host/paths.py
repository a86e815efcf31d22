"""The one way to a file. It follows a link only if no other user can have put it there.

Other users are all but root and the one that we run as. The walk holds each folder open, so nothing can be swapped
between the look at a name and its use.
"""

from __future__ import annotations

import contextlib
import errno
import grp
import os
import pwd
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# A preview imports this on a controller that may not run Linux, and uses none of it.
_FOLDER = getattr(os, "O_PATH", 0) | os.O_DIRECTORY
_MOST_LINKS = 40
_STAFF = 50


class Untrusted(PermissionError):
    """Another user could lead us elsewhere. `user` owns the last part of the way that is not ours, if one does."""

    def __init__(self, why: str, user: int | None) -> None:
        super().__init__(errno.EACCES, why)
        self.user = user


@dataclass
class FolderEntry:
    """A name in an open folder."""

    folder: int
    name: str = "."
    # As the host names it, with no link in it.
    path: str = "/"
    # Of the name itself. None: there is no such file.
    status: os.stat_result | None = None
    # Another user can replace the name, or one on the way to it.
    is_exposed: bool = False
    user: int | None = None

    def open(self, flags: int, mode: int = 0o600) -> int:
        """Where another user can name any file, only a plain one with a single name is opened."""
        descriptor = os.open(self.name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, mode, dir_fd=self.folder)
        status = os.fstat(descriptor)
        is_plain = stat.S_ISDIR(status.st_mode) or (stat.S_ISREG(status.st_mode) and status.st_nlink == 1)
        if self.is_exposed and not is_plain:
            os.close(descriptor)
            raise Untrusted(f"{self.path} is a hard link or a special file that another user controls", self.user)
        return descriptor

    def require_sealed(self) -> None:
        """No other user can change the way here, the file, or what we put into the folder."""
        status = self.status
        if self.is_exposed or (status and not _keeps_ours(status, f"{opened(self.folder)}/{self.name}")):
            raise Untrusted(f"another user can change or replace {self.path}", self.user)

    def _look_at(self, name: str) -> None:
        above = os.fstat(self.folder)
        # Whoever can write to / has the host anyway.
        is_shared = self.path != "/" and not is_ours_alone(above, opened(self.folder))
        self.name, self.path = name, os.path.normpath(os.path.join(self.path, name))
        try:
            self.status = status = os.stat(name, dir_fd=self.folder, follow_symlinks=False)
        except FileNotFoundError:
            self.status, self.is_exposed = None, self.is_exposed or is_shared
            return
        if not _is_us(status.st_uid):
            self.user = status.st_uid
        # In a folder like /tmp, only its owner can replace a name. Anybody may have made a second one, though.
        is_kept = _is_us(above.st_uid) and above.st_mode & stat.S_ISVTX and _is_us(status.st_uid)
        is_kept = is_kept and (stat.S_ISDIR(status.st_mode) or status.st_nlink == 1)
        self.is_exposed |= is_shared and not is_kept

    def _enter(self, descriptor: int) -> None:
        os.close(self.folder)
        self.folder = descriptor

    def _follow(self, link: os.stat_result) -> list[str]:
        if self.is_exposed or not _is_us(link.st_uid):
            raise Untrusted(f"{self.path} is a link that another user controls", self.user)
        target, self.path = os.readlink(self.name, dir_fd=self.folder), os.path.dirname(self.path)
        if target.startswith("/"):
            self._enter(os.open("/", _FOLDER))
            self.path = "/"
        return _names(target)


def host_root() -> Path:
    return Path(os.environ.get("GPUFLEET_ROOT", "/"))


@contextlib.contextmanager
def reach(root: Path | str, path: str, *, follow: bool = True, create: bool = False) -> Iterator[FolderEntry]:
    """Without `follow`, a link at the end is the file. With `create`, missing folders are made, for all to enter."""
    place, names, links = FolderEntry(os.open(root, _FOLDER)), _names(path), 0
    try:
        while names:
            place._look_at(names.pop(0))
            if place.status and stat.S_ISLNK(place.status.st_mode) and (names or follow):
                if (links := links + 1) > _MOST_LINKS:
                    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), path)
                names[:0] = place._follow(place.status)
            elif names:
                if create and place.status is None:
                    make_folder(place, 0o755)
                place._enter(os.open(place.name, _FOLDER | os.O_NOFOLLOW, dir_fd=place.folder))
        yield place
    finally:
        os.close(place.folder)


def make_folder(place: FolderEntry, mode: int) -> None:
    umask = os.umask(0)
    try:
        with contextlib.suppress(FileExistsError):
            os.mkdir(place.name, mode, dir_fd=place.folder)
    finally:
        os.umask(umask)


def opened(descriptor: int) -> Path:
    """A path that stays with an open folder, wherever that is moved."""
    return Path(f"/proc/self/fd/{descriptor}")


def is_ours_alone(status: os.stat_result, path: str | Path) -> bool:
    """No other user can write to it."""
    if not _is_us(status.st_uid) or status.st_mode & stat.S_IWOTH:
        return False
    return not status.st_mode & stat.S_IWGRP or (_has_only_us(status.st_gid) and not _has_acl(path))


def _keeps_ours(status: os.stat_result, path: str) -> bool:
    is_sticky = stat.S_ISDIR(status.st_mode) and status.st_mode & stat.S_ISVTX
    return _is_us(status.st_uid) if is_sticky else is_ours_alone(status, path)


def _is_us(user: int) -> bool:
    return user in (0, os.geteuid())


def _has_only_us(group: int) -> bool:
    """Debian has long given /usr/local to a group with no members. Any other may have some in a directory service."""
    if group != _STAFF:
        return group in (0, os.getegid())
    try:
        entry = grp.getgrgid(group)
    except KeyError:
        return False
    return entry.gr_name == "staff" and not entry.gr_mem and all(user.pw_gid != group for user in pwd.getpwall())


def _has_acl(path: str | Path) -> bool:
    with contextlib.suppress(OSError):
        return bool(os.getxattr(path, "system.posix_acl_access"))
    return False


def _names(path: str) -> list[str]:
    return [name for name in path.split("/") if name] or ["."]
