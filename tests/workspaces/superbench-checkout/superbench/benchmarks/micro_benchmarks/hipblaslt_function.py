OPTIONS = {"in_types": ["fp16"], "shapes": ["2048,2048,2048"], "num_warmup": 20, "num_steps": 50}


def command(o):
    return "hipblaslt-bench -m {} -n {} -k {}".format(*o.shapes[0].split(","))


def read(log):
    fields = log.splitlines()[-1].split(",")
    if len(fields) != 23:
        raise ValueError(log)
    return {"fp16_1_4096_4096_4096_flops": float(fields[-2]) / 1000}
