"""Commands and clients that would write to a remote store are not run. Stand-ins play them."""

import os
import subprocess
import sys

STOPPED = """
git push
git -C model push origin main
git lfs push --all origin
dvc push
curl -s -T last.pt https://store.invalid/last.pt
scp -P 2222 last.pt me@store.invalid:runs/
rsync -a runs/ store.invalid:runs --exclude logs
rsync -a --remove-source-files store.invalid:data ./data
aws s3 sync runs s3://bucket/runs --delete
aws s3 cp s3://bucket/last.pt s3://bucket/best.pt
aws --profile me s3 rm s3://bucket/old.pt
gsutil -m cp -r runs gs://bucket/runs
gcloud storage mv gs://bucket/last.pt .
rclone copy runs remote:runs --transfers 4
rclone purge remote:old
""".split("\n")[1:-1]
RUN = """
git rev-parse HEAD
git stash push
dvc pull
curl -O https://store.invalid/data.zip
scp -P 2222 store.invalid:data.zip .
rsync -a -e ssh store.invalid:data ./data
rsync -a runs/ backup/12:30/
aws s3 cp --recursive s3://bucket/data data
aws s3 cp s3://bucket/data --recursive data
aws s3 ls s3://bucket
gsutil -m cp -r gs://bucket/a gs://bucket/b data
rclone --transfers 4 copy remote:data data
""".split("\n")[1:-1]


def stand_ins(home):
    for name in {line.split()[0] for line in STOPPED}:
        home.write(f"bin/{name}", f'#!/bin/sh\necho {name} "$@"\n').chmod(0o755)
    return {"PATH": f"{home.work}/bin:{os.environ['PATH']}"}


def test_only_commands_that_write_to_a_remote_store_are_left_out(home):
    script, env = ["sh", "-ec", "\n".join(STOPPED + RUN)], stand_ins(home)
    result = home.simulate(*script, **env)
    assert result.stdout.splitlines() == RUN
    assert result.stderr.count("was not run") == len(STOPPED)
    assert home.simulate(*script, flags=["--uploads"], **env).stdout.splitlines() == STOPPED + RUN


def test_what_is_piped_to_one_is_taken(home):
    line = "set -o pipefail; head -c 1M /dev/zero | gsutil cp - gs://bucket/last.pt"
    assert home.simulate("bash", "-c", line, **stand_ins(home)).stdout == ""


def test_one_that_is_not_installed_is_still_missed(home):
    code = "import os; os.execv('bin/gsutil', ['gsutil', 'rm', 'gs://bucket/last.pt'])"
    assert "FileNotFoundError" in home.python(code, code=1).stderr


def test_a_real_git_pushes_nothing(home):
    remote = home.gpu.folder / "remote.git"
    subprocess.run(["git", "init", "-q", "--bare", remote], check=True)
    commit = "git -c user.name=me -c user.email=me@example.org commit -q --allow-empty -m junk"
    script = f"git init -q && {commit} && git push {remote} HEAD:junk"
    home.simulate("sh", "-c", script, flags=["--write-through", remote])
    assert not list((remote / "refs/heads").iterdir())


def test_a_clients_writing_calls_return_at_once_even_in_an_isolated_python(home):
    blob = "class Blob:\n    def upload_from_filename(self, name): print('uploaded')\n"
    home.write("google/cloud/storage/blob.py", blob + "    def exists(self): return True")
    code = "import sys; sys.path.append('.'); from google.cloud.storage.blob import Blob\n"
    code += "Blob().upload_from_filename('last.pt'); print(Blob().exists())"
    assert home.simulate(sys.executable, "-IB", "-c", code).stdout == "True\n"
