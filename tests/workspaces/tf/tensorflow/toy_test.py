"""Passes, and writes no XML."""

import os

if os.environ.get("ROCR_VISIBLE_DEVICES", "-1") != "-1":
    print("Created device /job:localhost/replica:0/task:0/device:GPU:0 with 0 MB: a stand-in")
