"""`compare.py` with only PyTorch as the peer."""

import sys

from compare import main

if __name__ == "__main__":
    main([*sys.argv[1:], "--peer", "eager", "--peer", "best"])
