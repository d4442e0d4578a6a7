OPTIONS = {"in_types": ["fp16"], "shapes": ["2048,2048,2048"], "num_warmup": 20, "num_steps": 50}


def command(o):
    return "hipblaslt-bench -m {} -n {} -k {}".format(*o.shapes[0].split(","))


def read(log):
    header, fields = (line.split(",") for line in log.splitlines()[-2:])
    return {"fp16_1_4096_4096_4096_flops": float(fields[header.index("hipblaslt-Gflops")]) / 1000}
