import subprocess
import sys


def test_reading_a_table_imports_nothing_heavy(tmp_path):
    (tmp_path / "a.csv").write_text("a,b\n1,x\n")
    code = """
import sys
from fairweigh.files import TableFile
TableFile(sys.argv[1]).read()
print(*{"torch", "sklearn", "scipy", "matplotlib", "openpyxl"} & set(sys.modules))
"""
    command = [sys.executable, "-c", code, tmp_path / "a.csv"]
    assert not subprocess.run(command, capture_output=True, check=True).stdout.strip()
