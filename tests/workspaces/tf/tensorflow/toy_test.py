"""Has the toy launch its kernels. It writes XML only for the cases that its arguments name."""

import os
import subprocess
import sys
from pathlib import Path

toy, cases = Path(__file__).with_name("toy"), sys.argv[1:]
env = os.environ if cases else {**os.environ, "XML_OUTPUT_FILE": os.devnull}
sys.exit(subprocess.run([toy, *(cases or ["Case=pass"])], env=env).returncode)
