"""`--format lines` in Vim's quickfix list."""

import os
import shlex
import shutil
import subprocess

import pytest
from support.reviews import BUG, finding, review
from support.so import SO

pytestmark = pytest.mark.real


# Vim's default errorformat takes a title like the second for a place of its own.
TITLES = {"": "SQL injection", r"set errorformat=%f:%l:\ %m": 'See "util.py" line 2: a.py:3:4: b'}


@pytest.mark.parametrize(("setting", "title"), TITLES.items())
def test_vim_jumps_to_each_finding_from_a_subfolder(panel, repo, setting, title, tmp_path):
    repo.write({"sub/my café.py": "import os\nprice = eval(text)\n"})
    second = finding(
        file="sub/my café.py", quote="price = eval(text)", title="Runs input", severity="minor"
    )
    panel.script["*"] = review(finding(title=title), second, reviewed=["app.py", "sub/my café.py"])
    seen = tmp_path / "seen"
    note = f"call writefile([expand('%:t'), trim(getline('.'))], '{seen}', 'a')"
    command = shlex.join([*SO, "review", "--format", "lines"])
    steps = ["set encoding=utf-8", setting, f'cexpr system("{command}")', note, "cnext", note]
    (tmp_path / "steps.vim").write_text("\n".join([*steps, "qall!"]))
    vim = shutil.which("vim", path=os.environ["SO_TEST_PATH"])
    subprocess.run(
        [vim, "-Nes", "-u", "NONE", "-i", "NONE", "-n", "-S", tmp_path / "steps.vim"],
        cwd=repo.root / "sub",
        stdin=subprocess.DEVNULL,
        timeout=120,
        check=True,
    )
    assert seen.read_text().splitlines() == ["app.py", BUG, "my café.py", "price = eval(text)"]
