"""A file that is new in the index, and has been edited since, is read from disk."""

import pytest

TEXT = "".join(f"SETTING_{number} = {number}\n" for number in range(20))


@pytest.mark.parametrize(("staged", "status"), [(TEXT, "renamed"), ("other = 1\n", "added")])
def test_an_edit_after_staging_is_read_beside_a_removal(repo, target, staged, status):
    repo.commit({"old.py": TEXT})
    repo.write({"old.py": None, "new.py": staged})
    repo.git("add", "--all")
    repo.write({"new.py": f"{staged}later = 2\n"})
    (file,) = [each for each in target().files if each.path == "new.py"]
    assert (file.status, file.text) == (status, f"{staged}later = 2\n")
