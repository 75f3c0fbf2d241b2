"""Hugging Face's writing calls succeed at once. A repository that was never made reads as empty."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any

from .store import Store

WRITING = (
    *("accept_", "add_", "assign_", "batch_", "cancel_", "change_", "comment_", "copy_", "create_"),
    *("delete_", "disable_", "duplicate_", "edit_", "enable_", "grant_", "hide_", "like", "merge_"),
    *("move_", "pause_", "permanently_", "preupload_", "reject_", "rename_", "request_", "rerun_"),
    *(
        "restart_",
        "resume_",
        "run_job",
        "run_uv_job",
        "scale_",
        "set_",
        "super_squash_",
        "suspend_",
    ),
    *("trigger_", "unassign_", "unlike", "update_", "upload_", "_batch_", "_copy_to_", "_upload_"),
)
NO_COMMIT = "0" * 40
UNKNOWN_USER = "user"
MADE = Store("hub")


def arguments(method: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    return {**dict(zip(inspect.signature(method).parameters, args)), **kwargs}


def key_of(given: dict[str, Any], repo_id: str) -> str:
    return f"{given.get('repo_type') or 'model'}/{repo_id}"


def whole_name(given: dict[str, Any]) -> str:
    name = str(given.get("repo_id") or given.get("to_id") or given.get("bucket_id") or "repo")
    if "/" in name:
        return name
    try:
        return f"{given['self'].whoami(token=given.get('token'))['name']}/{name}"
    except Exception:  # no token, or no network: an upload would need both, but we need neither
        return f"{UNKNOWN_USER}/{name}"


def result_of(module: Any, name: str, returns: str, given: dict[str, Any]) -> Any:
    endpoint, kind = given["self"].endpoint, given.get("repo_type") or "model"
    if not any(word in returns for word in ("RepoUrl", "CommitInfo", "BucketUrl")) and (
        name != "create_branch"
    ):
        return None
    repo_id = whole_name(given)
    if "BucketUrl" in returns:
        return module.BucketUrl(f"{endpoint}/buckets/{repo_id}", endpoint=endpoint)
    url = f"{endpoint}/{'' if kind == 'model' else kind + 's/'}{repo_id}"
    if "CommitInfo" not in returns:
        MADE.to_write(key_of(given, repo_id)).touch()
        return module.RepoUrl(url, endpoint=endpoint) if "RepoUrl" in returns else None
    fields = {
        "commit_url": f"{url}/commit/{NO_COMMIT}",
        "commit_message": given.get("commit_message") or "",
        "commit_description": given.get("commit_description") or "",
        "oid": NO_COMMIT,
        "pr_url": f"{url}/discussions/1" if given.get("create_pr") else None,
    }
    if "_endpoint" in inspect.signature(module.CommitInfo.__init__).parameters:
        fields["_endpoint"] = endpoint
    return module.CommitInfo(**fields)


def pretended(module: Any, name: str, method: Any) -> Callable[..., Any]:
    @functools.wraps(method)
    def call(*args: Any, **kwargs: Any) -> Any:
        given = arguments(method, args, kwargs)
        result = result_of(module, name, str(inspect.signature(method).return_annotation), given)
        if not given.get("run_as_future"):
            return result
        future: Future[Any] = Future()
        future.set_result(result)
        return future

    return call


def empty_if_pretended(method: Any, empty: Callable[[dict[str, Any]], Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def call(*args: Any, **kwargs: Any) -> Any:
        given = arguments(method, args, kwargs)
        if not MADE.holds(key_of(given, given.get("repo_id", ""))):
            return method(*args, **kwargs)
        try:
            result = method(*args, **kwargs)
            return iter(list(result)) if isinstance(result, Iterator) else result
        except Exception:  # the hub's errors differ from release to release
            return empty(given)

    return call


def cover(module: Any) -> None:
    api = getattr(module, "HfApi", None)
    if api is None:
        return

    def info(given: dict[str, Any]) -> Any:
        kind = module.DatasetInfo if given.get("repo_type") == "dataset" else module.ModelInfo
        return kind(id=given["repo_id"], sha=NO_COMMIT, siblings=[])

    def tree(given: dict[str, Any]) -> Iterator[Any]:
        if given.get("path_in_repo"):
            from huggingface_hub.utils import EntryNotFoundError

            raise EntryNotFoundError(given["path_in_repo"])
        return iter(())

    reading = {
        "repo_info": info,
        "list_repo_tree": tree,
        "get_paths_info": lambda _: [],
    }
    for name, method in list(vars(api).items()):
        if name.startswith(WRITING) and inspect.isfunction(method):
            setattr(api, name, pretended(module, name, method))
        elif name in reading:
            setattr(api, name, empty_if_pretended(method, reading[name]))
    # The module's functions are the methods of one instance, and were bound before.
    for name, value in list(vars(module).items()):
        if isinstance(getattr(value, "__self__", None), api):
            setattr(module, name, getattr(value.__self__, value.__name__))
