import errno
import os
import stat
import subprocess
import sys
import uuid

import fsspec
import pytest

from neembed import InputError
from neembed.io.outputs import check_output, whole_file

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


@pytest.fixture(params=["disk", "memory"])
def folder(request, tmp_path):
    """An empty folder's URL. Its name has characters that a glob would expand."""
    url = f"{tmp_path}/run [1]" if request.param == "disk" else f"memory://{uuid.uuid4().hex}/run [1]"
    filesystem, name = fsspec.url_to_fs(url)
    filesystem.makedirs(name)
    yield url
    filesystem.rm(name.rpartition("/")[0], recursive=True)


def contents(folder):
    filesystem, name = fsspec.url_to_fs(folder)
    return {path.rpartition("/")[2]: filesystem.cat_file(path) for path in filesystem.ls(name, detail=False)}


def write(path, data, *, overwrite=False, then=lambda: None):
    with whole_file(path, overwrite=overwrite) as file:
        file.write(data)
        then()


def test_the_name_appears_only_when_the_block_ends(folder):
    with whole_file(f"{folder}/out", overwrite=False) as file:
        file.write(b"new")
        file.flush()
        assert "out" not in contents(folder)
    assert contents(folder) == {"out": b"new"}


def test_an_existing_file_is_replaced_only_on_request(folder):
    write(f"{folder}/out", b"old")
    with pytest.raises(InputError, match=r"already exists.*overwrite"):
        check_output(f"{folder}/out", overwrite=False)
    with pytest.raises(InputError, match="already exists"):
        write(f"{folder}/out", b"new")
    check_output(f"{folder}/out", overwrite=True)
    assert contents(folder) == {"out": b"old"}
    write(f"{folder}/out", b"new", overwrite=True)
    assert contents(folder) == {"out": b"new"}


@pytest.mark.parametrize("failure", [RuntimeError, KeyboardInterrupt])
def test_a_failed_overwrite_leaves_the_old_file_and_nothing_else(folder, failure):
    def fail():
        raise failure

    write(f"{folder}/out", b"old")
    with pytest.raises(failure):
        write(f"{folder}/out", b"new", overwrite=True, then=fail)
    assert contents(folder) == {"out": b"old"}


def test_a_file_that_another_job_wrote_meanwhile_is_kept(folder):
    with pytest.raises(InputError, match="already exists"):
        write(f"{folder}/out", b"ours", then=lambda: write(f"{folder}/out", b"theirs"))
    assert contents(folder) == {"out": b"theirs"}


def test_a_folder_is_refused_even_with_overwrite(folder):
    for path in (folder, f"{folder}/new/"):
        with pytest.raises(InputError, match="folder"):
            check_output(path, overwrite=True)
        with pytest.raises(InputError, match="folder"):
            write(path, b"new", overwrite=True)
    assert contents(folder) == {}


def test_a_wrapper_may_close_the_file(folder):
    with whole_file(f"{folder}/out", overwrite=False) as file:
        file.write(b"new")
        file.close()
    assert contents(folder) == {"out": b"new"}


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("missing/out", "there is no folder"),
        ("file/out", "Cannot write"),
        ("x" * 300, "Cannot write"),
        ("unheard-of://bucket/out", "Protocol not known"),
        ("", "Expected a file's path"),
        (None, "Expected a file's path"),
    ],
    ids=["no folder", "under a file", "name too long", "unknown protocol", "empty", "none"],
)
def test_an_unusable_path_is_refused(tmp_path, monkeypatch, path, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=message):
        check_output(path, overwrite=True)
    with pytest.raises(InputError, match=message):
        write(path, b"new", overwrite=True)
    assert os.listdir(tmp_path) == ["file"]


@posix_only
def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="device or a pipe"):
        write(tmp_path / "pipe", b"new", overwrite=True)
    assert (tmp_path / "pipe").is_fifo()


@posix_only
def test_a_symbolic_link_is_written_through(tmp_path):
    (tmp_path / "real").write_bytes(b"old")
    (tmp_path / "latest").symlink_to("real")
    write(tmp_path / "latest", b"new", overwrite=True)
    assert (tmp_path / "latest").is_symlink()
    assert (tmp_path / "real").read_bytes() == b"new"


@posix_only
def test_a_new_file_follows_the_umask_and_a_replaced_one_keeps_its_mode(tmp_path):
    path = tmp_path / "out"
    previous = os.umask(0o027)
    try:
        write(path, b"old")
    finally:
        os.umask(previous)
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
    path.chmod(0o600)
    write(path, b"new", overwrite=True)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


@posix_only
@pytest.mark.parametrize("size", [2_000, 2_000_000], ids=["on closing", "on writing"])
def test_running_out_of_room_keeps_the_old_file_and_names_it(tmp_path, size):
    (tmp_path / "out").write_bytes(b"old")
    program = f"""
import resource
from neembed.io.outputs import whole_file
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
try:
    with whole_file("out", overwrite=True) as file:
        file.write(bytes({size}))
except OSError as error:
    print(error.errno, error.filename)
"""
    result = subprocess.run([sys.executable, "-B", "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert result.stdout == f"{errno.EFBIG} out\n"
    assert contents(str(tmp_path)) == {"out": b"old"}
