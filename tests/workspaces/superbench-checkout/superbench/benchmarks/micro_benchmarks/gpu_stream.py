OPTIONS = {"size": 4096 << 20, "num_warm_up": 20, "num_loops": 100, "check_data": []}


def command(o):
    return f"gpu_stream --size {o.size}"


def read(log):
    return {f"{line.split()[0]}_bw": float(line.split()[1]) for line in log.splitlines()}
