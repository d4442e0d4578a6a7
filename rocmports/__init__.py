"""What the ports share: releases, planning, engines, bundles and results."""

__version__ = "0.1.0"
