"""The tasks, for invoke. `rocm-ports` runs the same ones from any folder."""

from frameworks import PORTS
from rocmports.cli.program import namespace

ns = namespace(PORTS)
