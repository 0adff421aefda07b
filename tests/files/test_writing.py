import pytest

from syco.errors import InputError
from syco.files.writing import replacing


def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("earlier")
    with pytest.raises(InputError, match="cannot be written: No space"), replacing(path) as file:
        file.write(b"half")
        raise OSError(28, "No space left on device")
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("out.csv", "earlier")]


def test_a_private_file_stays_private_and_a_link_stays_a_link(tmp_path):
    path, link = tmp_path / "out.csv", tmp_path / "link.csv"
    path.touch(0o600)
    link.symlink_to(path)
    with replacing(link) as file:
        file.write(b"new")
    assert (link.is_symlink(), path.read_text(), path.stat().st_mode & 0o777) == (True, "new", 0o600)


@pytest.mark.parametrize("name", ["absent/out.csv", "."])
def test_a_place_that_cannot_hold_the_file(tmp_path, name):
    with pytest.raises(InputError, match="cannot be written"), replacing(tmp_path / name):
        pass
