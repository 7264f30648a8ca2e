import subprocess
import sys

PROGRAM = """
import sys
from datasette_cbir import jit

jit._shared_digest = lambda: sys.argv[1]
ANSWER = int(sys.argv[2])

@jit.kernel
def answer():
    return ANSWER

print(answer())
"""


def test_the_cache_follows_other_files_and_survives_damage(tmp_path):
    (program := tmp_path / "program.py").write_text(PROGRAM)

    def run(digest, answer):
        return int(subprocess.check_output([sys.executable, program, digest, str(answer)]))

    assert [run("old", 1), run("old", 2), run("new", 3)] == [1, 1, 3]
    (index,) = tmp_path.rglob("*.nbi")
    index.write_bytes(b"")
    assert [run("new", 4), run("new", 5)] == [4, 4]

    (code,) = tmp_path.rglob("*.nbc")
    stale = code.read_bytes()
    assert run("newer", 6) == 6
    code.write_bytes(stale)  # As a kill between the index and the code leaves it.
    assert [run("newer", 7), run("newer", 8)] == [7, 7]
