"""Confinement on Linux: Landlock for files, and seccomp for what Landlock does not cover.

Both bind the calling thread and those it starts, so they are applied straight after the fork.
"""

from __future__ import annotations

import ctypes
import errno
import os
import signal
import struct

PR_SET_PDEATHSIG, PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS = 1, 22, 38
SECCOMP_MODE_FILTER = 2

LANDLOCK_CREATE_RULESET, LANDLOCK_ADD_RULE, LANDLOCK_RESTRICT_SELF = 444, 445, 446
LANDLOCK_GET_VERSION = LANDLOCK_PATH_BENEATH = 1
WRITE_FILE = 1 << 1
REMOVE_AND_MAKE = sum(1 << bit for bit in range(4, 13))
REFER, TRUNCATE = 1 << 13, 1 << 14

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
CLONE = (56, 220)
CLONE_THREAD = 0x10000

LOAD, JUMP_IF_EQUAL, JUMP_IF_SET, RETURN = 0x20, 0x15, 0x45, 0x06
NUMBER_OFFSET, ARCHITECTURE_OFFSET, FIRST_ARGUMENT_OFFSET = 0, 4, 16
ALLOW, FAIL_WITH = 0x7FFF0000, 0x00050000


def confine(scratch: str) -> None:
    _call("prctl", "prctl", PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
    _call("prctl", "prctl", PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    try:
        _filter_system_calls()
    finally:
        # Whoever opts in to running without one still gets the other.
        _restrict_writes(scratch)


def _restrict_writes(scratch: str) -> None:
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


def _filter_system_calls() -> None:
    machine = os.uname().machine
    if machine not in MACHINES:
        raise OSError(f"jaxlint has no seccomp filter for {machine}")
    instructions = _filter_program(*MACHINES[machine])
    code = ctypes.create_string_buffer(b"".join(instructions))
    program = struct.pack("HP", len(instructions), ctypes.addressof(code))
    _call("seccomp", "prctl", PR_SET_SECCOMP, SECCOMP_MODE_FILTER, program, 0, 0)


def _filter_program(architecture: int, column: int) -> list[bytes]:
    def step(operation: int, operand: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
        return struct.pack("=HBBI", operation, skip_if_true, skip_if_false, operand)

    allow, refuse = step(RETURN, ALLOW), step(RETURN, FAIL_WITH | errno.EPERM)

    def allow_if_first_argument(number: int, test: int, operand: int) -> list[bytes]:
        check = [step(LOAD, FIRST_ARGUMENT_OFFSET), step(test, operand, 0, 1), allow, refuse]
        return [step(JUMP_IF_EQUAL, number, 0, len(check)), *check]

    program = [step(LOAD, ARCHITECTURE_OFFSET), step(JUMP_IF_EQUAL, architecture, 1, 0), refuse]
    program.append(step(LOAD, NUMBER_OFFSET))
    for table, result in ((REFUSED, errno.EPERM), (UNAVAILABLE, errno.ENOSYS), (IGNORED, 0)):
        for numbers in table.values():
            if (number := numbers[column]) is not None:
                program += [step(JUMP_IF_EQUAL, number, 0, 1), step(RETURN, FAIL_WITH | result)]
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
