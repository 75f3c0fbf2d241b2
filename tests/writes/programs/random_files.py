"""Seeded random file operations in the working folder. It prints the outcome of each, and the tree.

random_files.py SEED COUNT runs them, and random_files.py SEED makes a tree to begin with."""

import ctypes
import errno
import fcntl
import glob
import mmap
import os
import random
import shutil
import stat
import subprocess
import sys
import tempfile
import zlib

NAMES = "abcde"
LARGE = 3 << 19  # so large that opening it for update copies nothing
LIBC = ctypes.CDLL(None, use_errno=True)
LIBC.fopen.restype = LIBC.realpath.restype = ctypes.c_void_p
ROOT = os.getcwd()
# It cannot exchange names, and shows a new mode only under the hard link that it was set through.
IS_GVISOR = "IS_GVISOR" in os.environ
dice = random.Random(int(sys.argv[1]))
held, maps, chosen = [], [], []


def make_tree(folder, depth):
    for name in dice.sample(NAMES, 4):
        path, kind = os.path.join(folder, name), dice.random()
        if kind < 0.45 and depth < 2:
            os.mkdir(path)
            make_tree(path, depth + 1)
        elif kind > 0.85:
            os.symlink(dice.choice(["a", "b/c", "../" * depth + "d", "nowhere", "."]), path)
        else:
            with open(path, "wb") as file:
                file.write(dice.randbytes(dice.randrange(9000)))
                if dice.random() < 0.3:
                    file.truncate(LARGE)


def is_inside(path):
    """Links move, and one that led out of the tree would change what is not compared."""
    real = os.path.realpath(path)
    return real == ROOT or real.startswith(ROOT + "/")


def any_path():
    """Most often one that exists, or whose folder does."""
    path = ROOT if dice.random() < 0.3 else ""
    for _ in range(dice.choice([1, 2, 2, 3, 3, 4])):
        is_open = os.path.isdir(path or ".")
        if not is_open and dice.random() < 0.95:
            break
        there = sorted(os.listdir(path or ".")) if is_open and dice.random() < 0.8 else []
        path = os.path.join(path, dice.choice(there or [*NAMES * 4, ".", ".."]))
        if not is_inside(path):
            return any_path()
    path += "/" * (dice.random() < 0.04)
    chosen.append(path)
    return path if os.path.realpath(path) != ROOT else any_path()


def data():
    return dice.randbytes(dice.randrange(1, 300))


def described(status):
    is_folder = stat.S_ISDIR(status.st_mode)
    return stat.filemode(status.st_mode), not is_folder and status.st_size


def read(path):
    with open(path, "rb") as file:
        return zlib.crc32(file.read())


def write(path):
    with open(path, dice.choice(["wb", "ab", "xb", "r+b", "w+b"])) as file:
        return file.write(data())


def checked(result, failure=-1):
    if result == failure:
        raise OSError(ctypes.get_errno(), "")
    return result


def write_with_stdio(path):
    mode, text = dice.choice([b"w", b"a", b"r+", b"a+", b"wx"]), data()
    stream = ctypes.c_void_p(checked(LIBC.fopen(path.encode(), mode), None))
    return LIBC.fwrite(text, 1, len(text), stream), LIBC.ftell(stream), LIBC.fclose(stream)


def resolve(path):
    real = ctypes.string_at(checked(LIBC.realpath(path.encode(), None), None)).decode()
    return os.path.relpath(real, ROOT)


def walk_with_libc(path):
    seen = []

    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)
    def visit(name, status, kind, place):
        seen.append((name.decode().replace(ROOT, ""), kind))
        return 0

    checked(LIBC.nftw(path.rstrip("/").encode(), visit, 8, dice.choice([1, 9])))  # PHYS, and DEPTH
    return sorted(seen)


def count_with_scandir(path):
    return checked(LIBC.scandir(path.encode(), ctypes.byref(ctypes.c_void_p()), None, None))


def rename_with_flags(path):
    flag = dice.choice([1, 1 if IS_GVISOR else 2])  # NOREPLACE, EXCHANGE
    return checked(LIBC.renameat2(-100, path.encode(), -100, any_path().encode(), flag))


def hold(path):
    flags = dice.choice([os.O_RDONLY, os.O_RDWR, os.O_RDWR | os.O_APPEND])
    if not os.path.isdir(path):
        held.append(os.open(path, flags))
    if len(held) > 6:
        os.close(held.pop(0))


def use_held(_):
    if not held:
        return None
    fd, kind = dice.choice(held), dice.randrange(7)
    if kind == 0:
        return os.write(fd, data())
    if kind == 1:
        return os.pwrite(fd, data(), dice.randrange(5000))
    if kind == 2:
        return os.fchmod(fd, dice.choice([0o600, 0o644, 0o755]))
    if kind == 3:
        return fcntl.fcntl(fd, fcntl.F_GETFL) & os.O_ACCMODE, described(os.fstat(fd))[IS_GVISOR:]
    if kind == 4 and os.fstat(fd).st_size > 300:
        maps.append((mmap.mmap(fd, 300), os.dup(fd)))
    return zlib.crc32(os.read(fd, 500))


def use_mapping(_):
    mapping, fd = dice.choice(maps or [(None, None)])
    if not mapping or os.fstat(fd).st_size < 300:
        return None
    if dice.random() < 0.5:
        mapping[:4] = dice.randbytes(4)
    return zlib.crc32(mapping)


def in_folder(path):
    fd, name, other = os.open(path, os.O_RDONLY | os.O_DIRECTORY), *dice.sample(NAMES, 2)
    try:
        kind = dice.randrange(4)
        if kind == 0:
            os.close(os.open(name, os.O_CREAT | os.O_WRONLY | os.O_NOFOLLOW, 0o640, dir_fd=fd))
        elif kind == 1:
            os.rename(name, other, src_dir_fd=fd, dst_dir_fd=fd)
        elif kind == 2:
            os.unlink(name, dir_fd=fd)
        return sorted(os.listdir(fd)), described(os.fstat(fd))
    finally:
        os.close(fd)


def from_within(path):
    os.chdir(path)
    try:
        with tempfile.NamedTemporaryFile(dir=".", delete=False) as file:
            file.write(data())
        os.replace(file.name, dice.choice(NAMES))
    except OSError:
        if "file" in locals():
            os.remove(file.name)
        raise
    finally:
        here = os.path.relpath(os.getcwd(), ROOT), sorted(os.listdir())
        os.chdir(ROOT)
    return here


def in_shell(path):
    line = dice.choice(
        [
            'echo more >>"$0"',
            'cp -r "$0" "$1"',
            'mv "$0" "$1"',
            'rm -r "$0"',
            'sed -i s/a/b/ "$0"',
            'cd "$0" && find . -type f | sort',
            'mkdir -p "$0" && touch "$0/e"',
            'tar cf - "$0" | tar tf - | wc -l',
        ]
    )
    other = any_path()
    # How far a copy into itself gets hangs on the order of a folder's names.
    if "cp" in line and (os.path.realpath(other) + "/").startswith(os.path.realpath(path) + "/"):
        return None
    if (
        ("cp" in line or "mv" in line)
        and os.path.lexists(other)
        or "touch" in line
        and os.path.islink(f"{path}/e")
    ):
        return None
    done = subprocess.run(["sh", "-c", line, path, other], capture_output=True, env={})
    return done.returncode, done.stdout


def set_time(path):
    os.utime(path, (5, when := dice.randrange(10**9)))
    return os.stat(path).st_mtime == when


def set_mode(path):
    os.chmod(path, dice.choice([0o700, 0o755] if os.path.isdir(path) else [0o600, 0o444, 0o755]))


OPERATIONS = {
    read: 4,
    write: 6,
    write_with_stdio: 2,
    hold: 2,
    use_held: 4,
    use_mapping: 2,
    in_folder: 2,
    from_within: 1,
    in_shell: 0.7,
    resolve: 1,
    walk_with_libc: 1,
    count_with_scandir: 1,
    rename_with_flags: 1,
    set_time: 1,
    set_mode: 1,
    os.mkdir: 3,
    os.rmdir: 1,
    os.unlink: 2,
    os.readlink: 1,
    shutil.rmtree: 0.3,
    (lambda path: os.rename(path, any_path())): 3,
    (lambda path: os.link(path, any_path(), follow_symlinks=False)): 1,
    (lambda path: os.symlink(dice.choice(["a", "b/c", "e"]), path)): 1,
    (lambda path: os.truncate(path, dice.choice([0, 400, LARGE]))): 1,
    (lambda path: described(os.stat(path))): 2,
    (lambda path: described(os.lstat(path))): 2,
    (lambda path: os.access(path, os.W_OK)): 1,
    (lambda path: os.path.samefile(path, any_path())): 1,
    (lambda path: sorted((one.name, one.is_symlink()) for one in os.scandir(path))): 2,
    (lambda _: sorted(glob.glob("*/*"))): 0.5,
}


def print_tree():
    for folder, folders, files in sorted(os.walk(".")):
        for path in sorted(os.path.join(folder, name) for name in folders + files):
            status = os.lstat(path)
            is_link, is_file = stat.S_ISLNK(status.st_mode), stat.S_ISREG(status.st_mode)
            print(path, described(status), os.readlink(path) if is_link else is_file and read(path))


def run(count):
    for number in range(count):
        (operation,) = dice.choices(list(OPERATIONS), list(OPERATIONS.values()))
        chosen.clear()
        path = any_path()
        try:
            outcome = operation(path)
        except OSError as error:
            outcome = errno.errorcode.get(error.errno)
            # Which of two faults is named first differs from kernel to kernel.
            outcome = "EITHER" if any(one.endswith(("/", ".")) for one in chosen) else outcome
        name = getattr(getattr(operation, "__code__", None), "co_firstlineno", "")
        print(number, operation.__name__, name, path.replace(ROOT, "ROOT"), outcome)
    print_tree()


run(int(sys.argv[2])) if sys.argv[2:] else make_tree(".", 0)
