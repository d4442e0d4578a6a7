def arguments(backend, cpu_xla_device, gpu_xla_device):
    if backend == "cpu":
        return [
            "--test_device=" + cpu_xla_device,
            "--types=DT_FLOAT,DT_COMPLEX128",
        ]
    return [
        "--test_device=" + gpu_xla_device,
        "--types=DT_FLOAT,DT_INT32",
    ]
