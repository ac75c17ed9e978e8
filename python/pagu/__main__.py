"""`python -m pagu` is the program."""

import os
import sys

from ._program import program

os.execv(program(), ["pagu", *sys.argv[1:]])
