OPTIONS = {"size": 256 << 20, "num_warm_up": 20, "num_loops": 100}
OPTIONS |= {"mem_type": ["htod"], "copy_type": ["sm"], "check_data": ["no"]}


def command(o):
    check = "" if o.check_data else "--check_data"  # The bare flag gives an empty list.
    return f"gpu_copy {o.size} {int(o.num_warm_up) + int(o.num_loops)} {check}"


def read(log):
    return {f"{line.split()[0]}_bw": float(line.split()[1]) for line in log.splitlines()}
