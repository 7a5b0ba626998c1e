"""What every bucket store must do, whichever server stands behind it."""

import hashlib
import os
import subprocess

import pytest

from tally_executor.artifacts.contract import NotFoundError, TransferError, beneath
from tally_executor.artifacts.loading import load
from tally_executor.artifacts.stores import open_store


def secret(key):
    return {"name": "login", "key": key}


def secrets_of(**values):
    return lambda _, key: values[key]


def check_bucket(folder_location, secrets, folder):
    def at(name):
        return beneath(folder_location, name)

    def store(name):
        return open_store(at(name), secrets, ambient=False)

    block = os.urandom(1024 * 1024)
    store("large").write(iter([block] * 18))
    assert load(at("large"), folder / "large", secrets) == (18 << 20, hashlib.sha256(block * 18).hexdigest())

    for name in ("a b+c%20é", "sub/empty"):
        store("dir").write(iter([name.encode() * ("empty" not in name)]), name)
    store("dir-neighbour").write(iter([b"stays"]))
    moved = load(at("dir/"), folder / "dir", secrets)
    sums = "sha256sum a* sub/* | sha256sum"
    assert moved.digest in subprocess.check_output(sums, shell=True, cwd=folder / "dir", text=True)

    def breaking():
        yield from [block] * 6
        raise TransferError("the source broke")

    with pytest.raises(TransferError, match="the source broke"):
        store("partial").write(breaking())
    for name in ("dir", "large", "never-there"):
        store(name).remove(folder=name == "dir")
        with pytest.raises(NotFoundError, match=name):
            load(at(name), folder / "gone", secrets)
    assert open_store(folder_location, secrets, ambient=False).files() == [("dir-neighbour", 5)]
