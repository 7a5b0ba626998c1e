"""Archives that other programs made, and ones made to do harm."""

import base64
import gzip
import hashlib
import io
import os
import subprocess
import tarfile
import zipfile

import pytest

from tally_executor.artifacts import archives, tree
from tally_executor.artifacts.contract import TransferError
from tally_executor.artifacts.loading import load


def member(name, kind=tarfile.REGTYPE, link="", mode=0o644):
    info = tarfile.TarInfo(name)
    info.type, info.linkname, info.mode, info.size = kind, link, mode, 4 * (kind == tarfile.REGTYPE)
    return info


def link(name, target):
    return member(name, tarfile.SYMTYPE, target)


def tgz(*members):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        for each in members:
            archive.addfile(each, io.BytesIO(b"data"))
    return packed.getvalue()


def unpacked(packed, folder, read=archives.read_tar):
    return tree.unpack(read(iter([packed])), folder / "root")


def listing(folder):
    return sorted(str(each.relative_to(folder)) for each in folder.rglob("*"))


@pytest.mark.parametrize(
    ("members", "why"),
    [
        ([member("../victim")], "leads outside"),
        ([member("a/../../victim")], "leads outside"),
        ([link("a", ".."), member("a/victim")], "through a link"),
        ([link("a", "{outside}"), member("a/victim")], "through a link"),
        ([link("a", ".."), member("a/new", tarfile.DIRTYPE)], "through a link"),
        ([link("a", ".."), link("a/new", "x")], "through a link"),
        ([member("a", tarfile.LNKTYPE, "../victim"), member("a")], "leads outside"),
        ([member("a", tarfile.LNKTYPE, "{outside}/victim"), member("a")], "hard link to no file"),
        ([link("a", "../victim"), member("b", tarfile.LNKTYPE, "a")], "hard link to no file"),
        ([link("a", ".."), member("b", tarfile.LNKTYPE, "a/victim")], "through a link"),
        ([link("only", "{outside}/victim")], "outside the artifact"),
        ([link("d/a", "{outside}/victim")], "outside the artifact"),
        ([link("d/e/up", ".."), link("d/e/out", "up/../..")], "outside the artifact"),
        ([link("d/s", "."), link("d/l", "s/../d")], "outside the artifact"),
        ([link("d/l", "../d")], "outside the artifact"),
        ([member(".")], "has no name"),
    ],
)
def test_a_hostile_tar_is_refused_and_changes_nothing_outside(tmp_path, members, why):
    (tmp_path / "victim").write_text("mine")
    for each in members:
        each.linkname = each.linkname.format(outside=tmp_path)
    with pytest.raises(TransferError, match=why):
        unpacked(tgz(*members), tmp_path)
    assert sorted(os.listdir(tmp_path)) == ["root", "victim"]
    assert ((tmp_path / "victim").read_text(), (tmp_path / "victim").stat().st_nlink) == ("mine", 1)


def test_absolute_names_devices_setuid_and_a_file_over_a_link_are_made_harmless(tmp_path):
    (tmp_path / "victim").write_text("mine")
    devices = [member("null", tarfile.CHRTYPE), member("pipe", tarfile.FIFOTYPE)]
    swap = [link("swap", "../victim"), member("swap", mode=0o4755)]
    root = unpacked(tgz(member(f"{tmp_path}/victim"), *devices, *swap), tmp_path)
    assert (tmp_path / "victim").read_text() == "mine"
    assert (root / str(tmp_path / "victim").lstrip("/")).read_text() == "data"
    assert sorted(os.listdir(root)) == sorted([tmp_path.parts[1], "swap"])
    assert (root / "swap").lstat().st_mode == 0o100755


def test_a_hostile_zip_is_refused(tmp_path):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("../victim", "data")
    with pytest.raises(TransferError, match="leads outside"):
        unpacked(packed.getvalue(), tmp_path, archives.read_zip)
    assert os.listdir(tmp_path) == ["root"]


def test_one_top_level_entry_is_the_artifact_and_several_make_a_folder(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
    assert unpacked(tgz(member("file")), tmp_path / "a").read_text() == "data"
    assert listing(unpacked(tgz(member("./x"), member("y/z")), tmp_path / "b")) == ["x", "y", "y/z"]


@pytest.mark.parametrize("damage", [lambda whole: whole[:-4], lambda whole: whole[:-8] + bytes(8)])
def test_a_damaged_archive_is_not_taken_for_a_whole_one(tmp_path, damage):
    with pytest.raises(TransferError, match="not a whole tar archive"):
        unpacked(damage(tgz(member("file"))), tmp_path)


@pytest.mark.parametrize(
    "damage",
    [
        lambda tar: tar[:1024] + b"X" + tar[1025:],
        lambda tar: tar[:1024] + bytes(512) + tar[1536:],
        lambda tar: tar[:1200],
        lambda tar: tar[:1024],
    ],
    ids=["altered", "blanked", "cut within", "cut before"],
)
def test_a_bad_later_header_is_not_taken_for_the_end(tmp_path, damage):
    tar = gzip.decompress(tgz(member("d/a"), member("d/b")))
    with pytest.raises(TransferError, match="cut short at byte 1,024"):
        unpacked(gzip.compress(damage(tar)), tmp_path)


def test_a_link_may_climb_within_the_artifact(tmp_path):
    folder = unpacked(tgz(member("d/lib/tool"), link("d/bin/tool", "./../lib/tool")), tmp_path)
    assert (folder / "bin/tool").read_text() == "data"


def test_what_we_pack_is_read_by_other_programs_and_by_us(tmp_path):
    long = "d/" + "é" * 100
    source = tgz(member("d", tarfile.DIRTYPE, mode=0o755), member(long, mode=0o700), link("d/l", long[2:]))
    as_tgz = b"".join(archives.write_tgz(archives.read_tar(iter([source])), 1))
    assert archives.is_tgz(as_tgz)
    subprocess.run(["tar", "xzf", "-", "-C", tmp_path], input=as_tgz, check=True)
    as_zip = b"".join(archives.write_zip(archives.read_tar(iter([source]))))
    assert zipfile.ZipFile(io.BytesIO(as_zip)).read(long) == b"data"
    for folder in (tmp_path / "d", unpacked(as_zip, tmp_path, archives.read_zip)):
        assert (folder / "l").is_symlink()
        assert ((folder / "l").read_text(), (folder / "l").stat().st_mode) == ("data", 0o100700)


def test_a_folder_is_added_to_one_that_is_there_without_following_its_links(tmp_path):
    target, outside = tmp_path / "target", tmp_path / "outside"
    for folder in (target, outside):
        folder.mkdir()
    (target / "kept").touch()
    (target / "sub").symlink_to(outside)
    tree.move(unpacked(tgz(member("d/sub/new")), tmp_path), target)
    assert (listing(target), listing(outside)) == (["kept", "sub", "sub/new"], [])


def test_raw_data_arrives_with_its_mode_size_and_digest(tmp_path):
    data = base64.b64encode(b"words").decode()
    moved = load({"raw": {"data": data}, "mode": 0o500}, tmp_path / "file", None)
    assert moved == (len(data), hashlib.sha256(data.encode()).hexdigest())
    assert (listing(tmp_path), (tmp_path / "file").stat().st_mode) == (["file"], 0o100500)
