"""Virtual GPUs: the real ROCm runtime loads code and launches kernels, with no card.

In a rehearsal nothing computes. With `emulator/` behind them, the kernels run on the CPU.
`plan/virtual_gpus.py` puts a command on them, and `scheduler/virtual_runs.py` runs it.
"""
