"""An installation whose path the loader's variables cannot hold."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from harness import wait_until
from installing import convnet_batch, make, run, with_own_mounts

LINKS = f"bsguard-links-{os.geteuid()}"


@pytest.fixture
def command(build, tmp_path):
    make(build, "install", f"DESTDIR={tmp_path}", "PREFIX=/my tools")
    return tmp_path / "my tools/bin/bsguard"


@pytest.fixture
def env(gpu, tmp_path):
    (tmp_path / "home").mkdir(mode=0o755)
    return gpu.base_env(HOME=tmp_path / "home", XDG_CACHE_HOME=None, LD_PRELOAD=None)


def preloaded(command, env):
    return Path(run(command, "run", "--", "printenv", "LD_PRELOAD", env=env).stdout.strip())


@pytest.mark.parametrize("name", ["my tools", "a:b", "a;b", "$LIB", 'it\'s "é"'])
def test_a_search_gives_the_same_answer(build, command, env, tmp_path, name):
    moved = command.parents[1].rename(tmp_path / name) / "bin/bsguard"
    assert convnet_batch(moved, build, env=env) == convnet_batch(build / "bsguard", build, env=env)
    loaded = "import sys; sys.modules['_bsguard_sim']"
    result = run(moved, "run", "--sim", "2G", "--", sys.executable, "-c", loaded, env=env)
    assert "ld.so" not in result.stderr


def test_a_launcher_starts_the_copy_on_a_node(build, command, env):
    program = [build / "workloads/mlp", "--steps", "2", "--batch", "{batch}"]
    search = ["find", "--sim", "2G", "--prefer", "4", "--launcher", "env", "--", *program]
    assert run(command, *search, env=env, cwd=command.parent).stdout == "4\n"


def test_a_descendant_that_outlives_the_command_is_still_guarded(command, env, tmp_path):
    late = """
        until [ -e go ]; do sleep 0.01; done
        maps=$(cd / && LD_LIBRARY_PATH=/nowhere cat /proc/self/maps)
        echo "$maps" >maps.partial && mv maps.partial maps
    """
    detach = 'setsid timeout 30 sh -c "$0" >/dev/null 2>&1 &'
    run(command, "run", "--", "sh", "-c", detach, late, env=env, cwd=tmp_path)
    (tmp_path / "go").touch()
    wait_until((tmp_path / "maps").exists)
    assert "my tools/lib/libbsguard.so" in (tmp_path / "maps").read_text()


def test_a_run_inside_a_run_preloads_the_guard_once(command, env):
    nested = run(command, "run", "--", command, "run", "--", "printenv", "LD_PRELOAD", env=env)
    assert Path(nested.stdout.strip()) == preloaded(command, env)


def test_only_an_awkward_path_gets_a_link(build, command, env, tmp_path):
    assert preloaded(build / "bsguard", env) == build / "libbsguard.so"
    assert not any((tmp_path / "home").iterdir())
    assert tmp_path / "home/.cache" / LINKS in preloaded(command, env).parents


def open_the_parent(cache):
    cache.chmod(0o777)


def open_the_folder(cache):
    (cache / LINKS).chmod(0o777)


def give_the_folder_away(cache):
    if os.getuid():
        pytest.skip("needs root, to make another user's folder")
    shutil.chown(cache / LINKS, "nobody")


def replace_the_folder_with_a_link(cache):
    (cache / LINKS).symlink_to((cache / LINKS).rename(cache / "elsewhere"))


def redirect_the_link(cache):
    (link,) = cache.glob(f"{LINKS}/*/*")
    link.unlink()
    link.symlink_to(cache)


@pytest.mark.parametrize(
    "spoil",
    [
        open_the_parent,
        open_the_folder,
        give_the_folder_away,
        replace_the_folder_with_a_link,
        redirect_the_link,
    ],
)
def test_a_place_that_another_user_could_change_is_passed_over(command, env, tmp_path, spoil):
    cache = tmp_path / "cache"
    cache.mkdir(mode=0o755)
    env["XDG_CACHE_HOME"] = str(cache)
    assert cache in preloaded(command, env).parents
    spoil(cache)
    shim = preloaded(command, env)
    assert tmp_path / "home" in shim.parents
    assert shim.samefile(command.parents[1] / "lib/libbsguard.so")


def test_a_home_with_a_space_is_passed_over_too(command, env, tmp_path):
    env["HOME"] = str(command.parents[1])
    script = 'mount -t tmpfs own /var/tmp; exec "$@"'
    argv = with_own_mounts(script, command, "run", "--", "printenv", "LD_PRELOAD")
    assert re.fullmatch(r"/var/tmp/bsguard-links-\S+/libbsguard.so\n", run(*argv, env=env).stdout)


def test_with_no_safe_place_nothing_runs_and_the_remedy_is_named(command, env, tmp_path):
    # The command and its ledgers may lie under these, so they are reached through /mnt.
    script = """
        mount -t tmpfs own /mnt
        cp -R "$1" /mnt
        for folder in /var/tmp /tmp /dev/shm; do mount -t tmpfs -o mode=777 open $folder; done
        exec env -i BSGUARD_DIR=/mnt '/mnt/my tools/bin/bsguard' run -- /bin/echo started
    """
    result = run(*with_own_mounts(script, command.parents[1]), env=env, check=False)
    assert (result.returncode, result.stdout) == (125, "")
    assert "XDG_CACHE_HOME" in result.stderr
