"""The files run side by side, so the longest start first, and no core idles at the end."""

LONGEST = (
    *("tf_bazel", "superbench", "main_job", "emulator_kernels", "caffe2", "tf_library"),
    *("emulator_samples", "superbench_recipes", "windows_runner", "emulate", "rehearse"),
    *("keep_used", "real_runtime", "virtual_gpu_library"),
)


def pytest_collection_modifyitems(items):
    places = {f"test_{name}.py": place for place, name in enumerate(LONGEST)}
    items.sort(key=lambda item: places.get(item.path.name, len(places)))
