"""What `rehearse` and `emulate` run: anyone's program, archive or Python, with no real GPU."""
