"""A stored group, spelled out byte by byte and apart from the C that reads it.

Groups outlive releases, so these numbers never change.
"""

import struct

SIZE = 2_233_344
QUOTA, SLOTS_USED, TOTALS, DEVICES, SLOTS, CELLS = 16, 24, 64, 1024, 5120, 136_192
DEVICE_BYTES, SLOT_BYTES, CELL_BYTES, SLOT_COUNT = 128, 128, 64, 1024


def device_key(uuid):
    key = 0xCBF29CE484222325
    for byte in uuid:
        key = (key ^ byte) * 0x100000001B3 % 2**64
    return key


def group(quota_bytes, version=1):
    data = bytearray(SIZE)
    struct.pack_into("=8sIIQ", data, 0, b"bsgledgr", version, 2, quota_bytes)
    return data


def group_2(millionths, total_bytes):
    data = group(1 << 50, version=2)
    struct.pack_into("=QI", data, 40, total_bytes, millionths)
    return data


def default(millionths, total_bytes):
    return struct.pack("=8sIIQQ", b"bsgdeflt", 1, millionths, 0, total_bytes)


def set_totals(data, processes, allocations, refusals):
    struct.pack_into("=QQQ", data, TOTALS, processes, allocations, refusals)


def set_device(data, index, uuid, total_bytes, peak_bytes):
    at = DEVICES + index * DEVICE_BYTES
    struct.pack_into("=QQ16sQQ", data, at, device_key(uuid), total_bytes, uuid, 0, peak_bytes)


def set_member(data, slot, device, pid, uid, command, job, used_bytes, peak_bytes, refusals):
    """It counts as alive only while something has a write lock on byte 1 + slot."""
    struct.pack_into("=I", data, SLOTS_USED, slot + 1)
    at = SLOTS + slot * SLOT_BYTES
    struct.pack_into("=IIIIQ16s81s", data, at, pid, uid, 0, 0, refusals, command, job)
    at = CELLS + (device * SLOT_COUNT + slot) * CELL_BYTES
    struct.pack_into("=QQQQ", data, at, used_bytes, used_bytes, 0, peak_bytes)


def slots_used(path):
    return struct.unpack_from("=I", path.read_bytes(), SLOTS_USED)[0]


def held_bytes(path):
    """Everything charged or reserved on the first device, by the living and the dead."""
    cells = path.read_bytes()[CELLS : CELLS + SLOT_COUNT * CELL_BYTES]
    return sum(held for (held,) in struct.iter_unpack("=Q56x", cells))


def pids_with_a_futex(path):
    slots = path.read_bytes()[SLOTS : SLOTS + SLOT_COUNT * SLOT_BYTES]
    return {pid for pid, flags in struct.iter_unpack("=I4xI116x", slots) if flags & 2}
