/* Where each release of CPython keeps what we read, as byte offsets on a 64-bit machine.
 *
 * tests/programs/python/layout.c.in checks a row against that release's own headers. */
#pragma once

enum {
    PYTHON_ABSENT = -1,
    PYTHON_FIRST_MINOR = 9,
    PYTHON_LAST_MINOR = 14,

    /* The same in every release that has a row. */
    PYTHON_OBJECT_TYPE = 8,
    PYTHON_OBJECT_LENGTH = 16, /* of a string or of bytes */
    PYTHON_TYPE_SIZE = 32,
    PYTHON_BYTES_DATA = 32,
    PYTHON_STRING_HASH = 24,
    PYTHON_STRING_STATE = 32,
    PYTHON_STATE_KIND_SHIFT = 2, /* three bits: the bytes of each letter */
    PYTHON_STATE_COMPACT = 1 << 5,
    PYTHON_STATE_ASCII = 1 << 6,
    PYTHON_OWNER_NATIVE = 3, /* and above: the frame only marks a call from C */
};

struct python_layout {
    /* In the thread's state. With an `inner_top`, `top` leads to a structure on the C stack. */
    int top, inner_top;
    /* In a frame. `instruction` is an int that counts in `unit` bytes, or with none a pointer. */
    int previous, code, instruction, unit, owner;
    /* In a code object. Its type's size is `code_size`, where from 3.11 the bytecode starts. */
    int code_size, file, name, first_line, line_table;
    /* Where a string's letters start. */
    int ascii_data, wide_data;
};

static const struct python_layout python_layouts[PYTHON_LAST_MINOR - PYTHON_FIRST_MINOR + 1] = {
    {24, PYTHON_ABSENT, 24, 32, 104, 1, PYTHON_ABSENT, 176, 104, 112, 40, 120, 48, 72},
    {24, PYTHON_ABSENT, 24, 32, 96, 2, PYTHON_ABSENT, 176, 104, 112, 40, 120, 48, 72},
    {56, 8, 48, 32, 56, 0, PYTHON_ABSENT, 184, 112, 120, 72, 136, 48, 72},
    {56, 0, 8, 0, 56, 0, 70, 192, 112, 120, 68, 136, 40, 56},
    {72, PYTHON_ABSENT, 8, 0, 56, 0, 70, 200, 112, 120, 68, 136, 40, 56},
    {72, PYTHON_ABSENT, 8, 0, 56, 0, 74, 208, 112, 120, 68, 136, 40, 56},
};
