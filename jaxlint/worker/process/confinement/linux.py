"""Confinement on Linux: Landlock or read-only mounts for files, and seccomp for the rest.

Both bind the calling thread and those it starts, so they are applied straight after the fork.
"""

from __future__ import annotations

import contextlib
import ctypes
import errno
import os
import re
import signal
import struct
from socket import AF_INET, AF_INET6

from . import write_gate

PR_SET_PDEATHSIG, PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS = 1, 22, 38
SECCOMP_MODE_FILTER = 2

LANDLOCK_CREATE_RULESET, LANDLOCK_ADD_RULE, LANDLOCK_RESTRICT_SELF = 444, 445, 446
LANDLOCK_GET_VERSION = LANDLOCK_PATH_BENEATH = 1
WRITE_FILE = 1 << 1
REMOVE_AND_MAKE = sum(1 << bit for bit in range(4, 13))
REFER, TRUNCATE = 1 << 13, 1 << 14

CLONE_NEWNS, CLONE_NEWUSER = 1 << 17, 1 << 28
MS_RDONLY, MS_NODEV, MS_REMOUNT, MS_BIND, MS_REC, MS_PRIVATE = 1, 4, 32, 1 << 12, 1 << 14, 1 << 18
# A user namespace may not clear these, so they have to be given again.
KEPT_OPTIONS = {b"nosuid": 2, b"noexec": 8, b"nosymfollow": 256}
HARMLESS_DEVICES = (b"/dev/null", b"/dev/random", b"/dev/urandom", b"/dev/zero")

# Each machine's audit architecture, and its column in the tables below.
MACHINES = {"x86_64": (0xC000003E, 0), "aarch64": (0xC00000B7, 1)}
Numbers = tuple[int, "int | None"]
REFUSED: dict[str, Numbers] = {
    "socket": (41, 198),
    "fork": (57, None),
    "vfork": (58, None),
    "execve": (59, 221),
    "execveat": (322, 281),
    "truncate": (76, 45),
    "mount": (165, 40),
    "umount2": (166, 39),
    "mount_setattr": (442, 442),
    "setns": (308, 268),
    "tkill": (200, 130),
    "pidfd_send_signal": (424, 424),
}
# seccomp cannot read clone3's flags or io_uring's queue. Callers fall back to older calls.
UNAVAILABLE: dict[str, Numbers] = {"clone3": (435, 435), "io_uring_setup": (425, 425)}
# Landlock lets metadata be changed anywhere. These report success and do nothing.
IGNORED: dict[str, Numbers] = {
    "chmod": (90, None),
    "fchmod": (91, 52),
    "fchmodat": (268, 53),
    "fchmodat2": (452, 452),
    "chown": (92, None),
    "fchown": (93, 55),
    "lchown": (94, None),
    "fchownat": (260, 54),
    "utime": (132, None),
    "utimes": (235, None),
    "futimesat": (261, None),
    "utimensat": (280, 88),
    "setxattr": (188, 5),
    "lsetxattr": (189, 6),
    "fsetxattr": (190, 7),
    "setxattrat": (463, 463),
    "removexattr": (197, 14),
    "lremovexattr": (198, 15),
    "fremovexattr": (199, 16),
    "removexattrat": (466, 466),
}
OWN_PROCESS_ONLY = {
    "kill": (62, 129),
    "tgkill": (234, 131),
    "rt_sigqueueinfo": (129, 138),
    "rt_tgsigqueueinfo": (297, 240),
}
# For `write_gate`. With each call, which argument must be its pass, and which holds the flags.
GATED: dict[str, tuple[Numbers, int | None, int | None]] = {
    "open": ((2, None), None, 1),
    "openat": ((257, 56), 0, 2),
    "open_by_handle_at": ((304, 265), None, 2),
    "mkdirat": ((258, 34), 0, None),
    "unlinkat": ((263, 35), 0, None),
    "renameat": ((264, 38), 0, None),
    "renameat2": ((316, 276), 0, None),
    "symlinkat": ((266, 36), 1, None),
    "linkat": ((265, 37), None, None),
    "mknodat": ((259, 33), None, None),
    "openat2": ((437, 437), None, None),
    "rename": ((82, None), None, None),
    "mkdir": ((83, None), None, None),
    "rmdir": ((84, None), None, None),
    "creat": ((85, None), None, None),
    "link": ((86, None), None, None),
    "unlink": ((87, None), None, None),
    "symlink": ((88, None), None, None),
    "mknod": ((133, None), None, None),
}
CLONE = (56, 220)
CLONE_THREAD = 0x10000

LOAD, JUMP_IF_EQUAL, JUMP_IF_SET, RETURN = 0x20, 0x15, 0x45, 0x06
NUMBER_OFFSET, ARCHITECTURE_OFFSET, FIRST_ARGUMENT_OFFSET = 0, 4, 16
ALLOW, FAIL_WITH = 0x7FFF0000, 0x00050000


def confine(scratch: str, may_connect: bool) -> None:
    _call("prctl", "prctl", PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    has_guard = _guard_files(scratch)
    _call("prctl", "prctl", PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
    _filter_system_calls(may_connect, gates_writes=not has_guard)
    if not has_guard:
        write_gate.install(scratch)


def _guard_files(scratch: str) -> bool:
    """With these two, native code can still write in the scratch folder."""
    with contextlib.suppress(OSError):
        _apply_landlock(scratch)
        return True
    with contextlib.suppress(OSError):
        _enter_mount_namespace()
        _make_mounts_read_only(os.fsencode(scratch))
        return True
    return False


def _enter_mount_namespace() -> None:
    user, group = os.geteuid(), os.getegid()
    # Root may need no user namespace, in which it could not read other users' files.
    with contextlib.suppress(OSError):
        _call("a mount namespace", "unshare", CLONE_NEWNS)
        return
    _call("a user namespace", "unshare", CLONE_NEWUSER | CLONE_NEWNS)
    with contextlib.suppress(FileNotFoundError), open("/proc/self/setgroups", "w") as file:
        file.write("deny")  # gVisor has no such file.
    for name, number in (("uid_map", user), ("gid_map", group)):
        with open(f"/proc/self/{name}", "w") as file:
            file.write(f"{number} {number} 1\n")


def _make_mounts_read_only(scratch: bytes) -> None:
    """One at a time, since the call that does them all is as new as Landlock."""

    def mount(source: bytes | int, point: bytes, flags: int) -> None:
        _call("a read-only mount", "mount", source, point, 0, flags, 0)

    mount(0, b"/", MS_REC | MS_PRIVATE)  # Nothing that follows reaches another process.
    with open("/proc/self/mountinfo", "rb") as file:
        options = {_unescaped(fields[4]): fields[5] for fields in map(bytes.split, file)}
    for path in (scratch, *filter(os.path.exists, HARMLESS_DEVICES)):
        mount(path, path, MS_BIND)
        options.pop(path, None)
    failed = []
    for point, listed in options.items():
        kept = sum(KEPT_OPTIONS.get(option, 0) for option in listed.split(b","))
        try:
            # A device can be written even on a read-only mount.
            mount(0, point, MS_REMOUNT | MS_BIND | MS_RDONLY | MS_NODEV | kept)
        except OSError as error:
            failed.append((point, error))
    # One that is hidden under another, or closed to this user, is out of reach anyway.
    for point, failure in failed:
        if os.path.exists(point) and not os.statvfs(point).f_flag & os.ST_RDONLY:
            raise failure


def _unescaped(field: bytes) -> bytes:
    return re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), field)


def _apply_landlock(scratch: str) -> None:
    def landlock(*arguments: int | bytes) -> int:
        return _call("Landlock", "syscall", *arguments)

    version = landlock(LANDLOCK_CREATE_RULESET, 0, 0, LANDLOCK_GET_VERSION)
    on_files = WRITE_FILE | (TRUNCATE if version >= 3 else 0)
    handled = on_files | REMOVE_AND_MAKE | (REFER if version >= 2 else 0)
    ruleset = landlock(LANDLOCK_CREATE_RULESET, struct.pack("=Q", handled), 8, 0)
    for path, allowed in ((scratch, handled), (os.devnull, on_files)):
        target = os.open(path, os.O_RDONLY)
        rule = struct.pack("=Qi", allowed, target)
        landlock(LANDLOCK_ADD_RULE, ruleset, LANDLOCK_PATH_BENEATH, rule, 0)
        os.close(target)
    landlock(LANDLOCK_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _filter_system_calls(may_connect: bool, gates_writes: bool) -> None:
    machine = os.uname().machine
    if machine not in MACHINES:
        raise OSError(f"jaxlint has no seccomp filter for {machine}")
    instructions = _filter_program(*MACHINES[machine], may_connect, gates_writes)
    code = ctypes.create_string_buffer(b"".join(instructions))
    program = struct.pack("HP", len(instructions), ctypes.addressof(code))
    _call("seccomp", "prctl", PR_SET_SECCOMP, SECCOMP_MODE_FILTER, program, 0, 0)


def _filter_program(
    architecture: int, column: int, may_connect: bool, gates_writes: bool
) -> list[bytes]:
    def step(operation: int, operand: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
        return struct.pack("=HBBI", operation, skip_if_true, skip_if_false, operand)

    allow, refuse = step(RETURN, ALLOW), step(RETURN, FAIL_WITH | errno.EPERM)

    def allow_if_first_argument(number: int, test: int, *operands: int) -> list[bytes]:
        tests = (each for operand in operands for each in (step(test, operand, 0, 1), allow))
        check = [step(LOAD, FIRST_ARGUMENT_OFFSET), *tests, refuse]
        return [step(JUMP_IF_EQUAL, number, 0, len(check)), *check]

    program = [step(LOAD, ARCHITECTURE_OFFSET), step(JUMP_IF_EQUAL, architecture, 1, 0), refuse]
    program.append(step(LOAD, NUMBER_OFFSET))
    if may_connect and (number := REFUSED["socket"][column]):  # Unix sockets stay out of reach.
        program += allow_if_first_argument(number, JUMP_IF_EQUAL, AF_INET, AF_INET6)
    for table, result in ((REFUSED, errno.EPERM), (UNAVAILABLE, errno.ENOSYS), (IGNORED, 0)):
        for numbers in table.values():
            if (number := numbers[column]) is not None:
                program += [step(JUMP_IF_EQUAL, number, 0, 1), step(RETURN, FAIL_WITH | result)]
    for numbers, passed, flags in GATED.values() if gates_writes else ():
        check = []
        if passed is not None:
            check += [step(LOAD, FIRST_ARGUMENT_OFFSET + 8 * passed)]
            check += [step(JUMP_IF_EQUAL, write_gate.PASS, 0, 1), allow]
        if flags is not None:
            check += [step(LOAD, FIRST_ARGUMENT_OFFSET + 8 * flags)]
            check += [step(JUMP_IF_SET, write_gate.WRITING_FLAGS, 1, 0), allow]
        check.append(step(RETURN, FAIL_WITH | errno.EACCES))
        if (number := numbers[column]) is not None:
            program += [step(JUMP_IF_EQUAL, number, 0, len(check)), *check]
    for signalling in OWN_PROCESS_ONLY.values():
        program += allow_if_first_argument(signalling[column], JUMP_IF_EQUAL, os.getpid())
    program += allow_if_first_argument(CLONE[column], JUMP_IF_SET, CLONE_THREAD)
    return [*program, allow]


def _call(feature: str, function: str, *arguments: int | bytes) -> int:
    widened = [ctypes.c_long(a) if isinstance(a, int) else a for a in arguments]
    result: int = getattr(ctypes.CDLL(None, use_errno=True), function)(*widened)
    if result < 0:
        raise OSError(f"{feature} is not available ({os.strerror(ctypes.get_errno())})")
    return result
