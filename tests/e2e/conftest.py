"""The files run side by side, so the longest start first, and no core idles at the end."""

LONGEST = (
    *("tf_bazel", "main_job", "cookbook", "emulator_kernels", "superbench", "compiler_cache"),
    *("caffe2", "tf_library", "emulator_samples", "superbench_recipes", "windows_runner"),
    *("emulate", "rehearse", "emulator_mistakes", "tutorial", "keep_used", "real_runtime"),
    *("virtual_gpu_library", "compare", "bundle_rocm", "install"),
)


def pytest_collection_modifyitems(items):
    places = {f"test_{name}.py": place for place, name in enumerate(LONGEST)}
    items.sort(key=lambda item: places.get(item.path.name, len(places)))
