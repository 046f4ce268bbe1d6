"""The system calls that sandboxed code may not make, as the filter that `bwrap --seccomp` takes.

Namespaces and resource limits leave gaps: the limit on processes does not bind root, the limit on memory is for each
process and leaves out shared memory, and the kernel's keyring and a virtual machine's sockets belong to no namespace.
"""

import errno
from struct import pack
from typing import Final

MACHINES: Final = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}  # AUDIT_ARCH_* of <linux/audit.h>

# The number of each call on each of the machines, from <asm/unistd.h>.
_REFUSED: Final = {
    "clone": (56, 220),
    "clone3": (435, 435),
    "fork": (57, None),
    "vfork": (58, None),
    "unshare": (272, 97),
    "ptrace": (101, 117),
    "process_vm_writev": (311, 271),
    "socket": (41, 198),
    "io_uring_setup": (425, 425),
    "memfd_create": (319, 279),
    "memfd_secret": (447, 447),
    "shmget": (29, 194),
    "semget": (64, 190),
    "msgget": (68, 186),
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    "syslog": (103, 116),
    "bpf": (321, 280),
    "perf_event_open": (298, 241),
    "userfaultfd": (323, 282),
}

# Classic BPF, over the kernel's `struct seccomp_data`.
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_NUMBER_AT, _MACHINE_AT = 0, 4
_ALLOW, _REFUSE = 0x7FFF0000, 0x00050000 | errno.EPERM
_X32: Final = 0x40000000  # from here on, the same calls again under other numbers


def program(machine: str) -> bytes:
    """The filter for one of the `MACHINES`. A refused call fails with `PermissionError`."""
    column = list(MACHINES).index(machine)
    tests = [(_IF_AT_LEAST, _X32), *((_IF_EQUAL, row[column]) for row in _REFUSED.values() if row[column])]
    refuse = (_RETURN, 0, 0, _REFUSE)
    # An instruction is its code, how many to skip if true, how many if false, and its operand.
    instructions = [(_LOAD, 0, 0, _MACHINE_AT), (_IF_EQUAL, 1, 0, MACHINES[machine]), refuse, (_LOAD, 0, 0, _NUMBER_AT)]
    for code, number in tests:
        instructions += [(code, 0, 1, number or 0), refuse]
    instructions.append((_RETURN, 0, 0, _ALLOW))
    return b"".join(pack("HBBI", *instruction) for instruction in instructions)
