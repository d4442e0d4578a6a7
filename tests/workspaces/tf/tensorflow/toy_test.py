"""Has the toy launch its kernel, and writes no XML."""

import os
import subprocess
from pathlib import Path

toy = Path(__file__).with_name("toy")
subprocess.run([toy, "Case=pass"], env={**os.environ, "XML_OUTPUT_FILE": os.devnull}, check=True)
