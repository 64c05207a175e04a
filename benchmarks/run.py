"""Time fairweigh beside its peers: python benchmarks/run.py [step] [tables] [audit] [images]"""

import sys
from importlib import import_module

from timing import Result

if __name__ == "__main__":
    print("| Work | Peer | Ours | Peer's | Speed-up | Extra memory, ours / peer's |")
    print("|---|---|---|---|---|---|")
    for name in sys.argv[1:] or ["step", "tables", "audit", "images"]:
        for row in import_module(name).run():
            print(row if isinstance(row, Result) else Result(*row), flush=True)
