"""botocore's writing calls succeed at once. S3's objects go to a local store, and are read back."""

from __future__ import annotations

import datetime
import io
import shutil
import uuid
from typing import Any

from .store import Store

WRITING = (
    *("Abort", "BatchDelete", "BatchPut", "BatchWrite", "Complete", "Copy", "Create", "Delete"),
    *("Publish", "Put", "Register", "Rename", "Restore", "Send", "Tag", "TransactWrite", "Update"),
    "Upload",
)
# A download may need these first.
SIGNING_IN = ("CreateToken", "CreateSession", "CreateOAuth2Token", "RegisterClient")
TAG = '"0"'
OBJECTS, PARTS = Store("s3"), Store("s3-parts")


def answer(**fields: Any) -> dict[str, Any]:
    return {"ResponseMetadata": {"HTTPStatusCode": 200, "HTTPHeaders": {}}, "ETag": TAG, **fields}


def keep(store: Store, key: str, body: Any) -> None:
    if key.endswith("/"):  # stands for a folder
        return
    body = body.encode() if isinstance(body, str) else body
    with store.to_write(key).open("wb") as file:
        shutil.copyfileobj(body, file) if hasattr(body, "read") else file.write(body)


def source_of(given: dict[str, Any]) -> str:
    source = given["CopySource"]
    return f"{source['Bucket']}/{source['Key']}" if isinstance(source, dict) else source.lstrip("/")


def write_object(operation: str, key: str, given: dict[str, Any]) -> dict[str, Any]:
    upload = given.get("UploadId")
    if operation == "PutObject":
        keep(OBJECTS, key, given.get("Body", b""))
    elif operation == "UploadPart":
        keep(PARTS, f"{upload}/{given['PartNumber']:05}", given.get("Body", b""))
    elif operation == "CompleteMultipartUpload":
        with OBJECTS.to_write(key).open("wb") as file:
            for part in sorted(PARTS.place(f"{upload}").glob("*")):
                file.write(part.read_bytes())
        shutil.rmtree(PARTS.place(f"{upload}"), ignore_errors=True)
    elif operation == "CopyObject" and OBJECTS.holds(source_of(given)) and source_of(given) != key:
        shutil.copyfile(OBJECTS.place(source_of(given)), OBJECTS.to_write(key))
    elif operation == "DeleteObject":
        OBJECTS.remove(key)
    elif operation == "DeleteObjects":
        for one in given["Delete"]["Objects"]:
            OBJECTS.remove(f"{given['Bucket']}/{one['Key']}")
        return answer(Deleted=given["Delete"]["Objects"])
    copied = {"ETag": TAG}
    return answer(UploadId=uuid.uuid4().hex, CopyObjectResult=copied, CopyPartResult=copied)


def write(client: Any, operation: str, given: dict[str, Any]) -> dict[str, Any] | None:
    """None for a call that writes nothing."""
    if not operation.startswith(WRITING) or operation.startswith(SIGNING_IN):
        return None
    if client.meta.service_model.service_name != "s3":
        return answer()
    return write_object(operation, f"{given.get('Bucket')}/{given.get('Key')}", given)


def described(key: str) -> dict[str, Any]:
    status = OBJECTS.place(key).stat()
    time = datetime.datetime.fromtimestamp(status.st_mtime, datetime.timezone.utc)
    return {"Key": key.partition("/")[2], "Size": status.st_size, "LastModified": time, "ETag": TAG}


def read_object(client: Any, operation: str, key: str, given: dict[str, Any]) -> dict[str, Any]:
    from botocore.response import StreamingBody

    if not OBJECTS.holds(key):
        code = "NoSuchKey" if operation == "GetObject" else "404"
        error = {"Error": {"Code": code, "Message": "Not Found"}}
        raise client.exceptions.from_code(code)(error, operation)
    about = described(key)
    if operation == "HeadObject":
        return answer(ContentLength=about["Size"], LastModified=about["LastModified"], Metadata={})
    first, _, last = given.get("Range", "bytes=0-").removeprefix("bytes=").partition("-")
    start = int(first) if first else max(about["Size"] - int(last), 0)
    with OBJECTS.place(key).open("rb") as file:
        file.seek(start)
        data = file.read(int(last) + 1 - start if first and last else -1)
    return answer(
        Body=StreamingBody(io.BytesIO(data), len(data)),
        ContentLength=len(data),
        ContentRange=f"bytes {start}-{start + len(data) - 1}/{about['Size']}",
        LastModified=about["LastModified"],
    )


def merge_listing(page: dict[str, Any], given: dict[str, Any]) -> None:
    bucket, prefix, delimiter = given["Bucket"], given.get("Prefix", ""), given.get("Delimiter")
    keys = [(f"{bucket}/{one['Key']}", one) for one in page.pop("Contents", [])]
    files = [one for key, one in keys if not OBJECTS.holds(key) and not OBJECTS.hides(key)]
    folders = {one["Prefix"] for one in page.pop("CommonPrefixes", [])}
    root = OBJECTS.place(bucket)
    for path in [] if page.get("IsTruncated") else root.rglob("*"):
        name = str(path.relative_to(root))
        if not path.is_file() or not name.startswith(prefix):
            continue
        if delimiter and delimiter in name[len(prefix) :]:
            folders.add(name[: name.index(delimiter, len(prefix)) + len(delimiter)])
        else:
            files.append(described(f"{bucket}/{name}"))
    if files:
        page["Contents"] = sorted(files, key=lambda one: one["Key"])
    if folders:
        page["CommonPrefixes"] = [{"Prefix": name} for name in sorted(folders)]
    page["KeyCount"] = len(files) + len(folders)


def cover_client(kind: Any) -> None:
    real = kind._make_api_call

    def call(client: Any, operation_name: str, api_params: dict[str, Any]) -> Any:
        if result := write(client, operation_name, api_params):
            return result
        key = f"{api_params.get('Bucket')}/{api_params.get('Key')}"
        is_read = operation_name in ("GetObject", "HeadObject")
        if is_read and (OBJECTS.holds(key) or OBJECTS.hides(key)):
            return read_object(client, operation_name, key, api_params)
        result = real(client, operation_name, api_params)
        is_listing = operation_name in ("ListObjects", "ListObjectsV2") and "Bucket" in api_params
        if is_listing and OBJECTS.has_changed(api_params["Bucket"]):
            merge_listing(result, api_params)
        return result

    kind._make_api_call = call


def cover_async_client(kind: Any) -> None:
    real = kind._make_api_call

    async def call(client: Any, operation_name: str, api_params: dict[str, Any]) -> Any:
        result = write(client, operation_name, api_params)
        return result or await real(client, operation_name, api_params)

    kind._make_api_call = call


def cover(module: Any) -> None:
    if hasattr(module, "AioBaseClient"):
        cover_async_client(module.AioBaseClient)
    elif hasattr(module, "BaseClient"):
        cover_client(module.BaseClient)
    else:  # on the largest GPU machines, boto3 would upload through a client in C
        module._should_use_crt = lambda config: False
