"""TensorFlow's invoke tasks."""

from invoke import Collection

from rocmports.api import BadInput, Entry, RunTask, Settings, options, tasks

from .flags import OPTIONS, SELF_CONTAINED, WHEEL

CPU = options.flag_only(options.switch("cpu", "Make the library for the CPU, with no GPU code."))


def _adding(settings: Settings, *suites: str) -> Settings:
    return settings.but(suite=[*suites, *settings.suite])


def _is_for_another_rocm(settings: Settings) -> bool:
    """Return whether a wheel is paired with a release that AMD did not build it for."""
    from rocmports.api import first_release

    from .data import wheel_row

    names = () if settings.source or settings.ref else settings.rocm
    rows = (wheel_row(first_release(settings.but(rocm=name))) for name in names if "debian" in name)
    return any(row and row.layer for row in rows)


def _library_suites(settings: Settings) -> Settings:
    named = any(o in settings for o in (Settings.rocm, Settings.rocm_path, Settings.image))
    if named and not settings[CPU]:
        trials = ["capi", "rehearse"] if settings[SELF_CONTAINED] else []
        if not trials and _is_for_another_rocm(settings):
            trials = ["capi", "capi-gpu"]
        return _adding(settings, "libtensorflow", *trials)
    if settings[SELF_CONTAINED]:
        raise BadInput(
            "the CPU build of the library holds no ROCm. Pass --rocm, or omit --self-contained."
        )
    if settings.prebuilt and not settings[WHEEL]:
        raise BadInput("AMD's wheel is not for the CPU. Pass --rocm, or name another with --wheel.")
    if settings[WHEEL] and not (settings.source or settings.ref):
        settings = settings.but(prebuilt=True)
    suites = ["capi-cpu" if suite == "capi" else suite for suite in settings.suite]
    return settings.but(suite=["libtensorflow-cpu", *suites])


LIBRARY_TASK = RunTask(
    name="libtensorflow",
    help="Write the C library's tarball to lib_package/: for ROCm with --rocm, or else for the "
    "CPU.",
    stage="bundle",
    adjust=_library_suites,
    options=[CPU],
    examples=["--rocm 7.2 --self-contained", "--cpu --wheel tensorflow_cpu.whl"],
)
WHEEL_TASK = RunTask(
    name="wheel",
    help="Build the ROCm wheel, test it in a clean image, and put it in dist/.",
    stage="bundle",
    adjust=lambda settings: _adding(settings, "wheel", "wheel-gpu"),
    examples=["--source ../tensorflow", "--rocm 7.2 --ref r2.20-rocm-enhanced --gfx gfx942"],
)

ENTRY = Entry("tf", f"{__package__}.port", OPTIONS)

ns = Collection(
    ENTRY.id,
    image=tasks.image(ENTRY),
    build=tasks.build(ENTRY),
    test=tasks.test(ENTRY),
    shell=tasks.shell(ENTRY),
    exec=tasks.execute(ENTRY),
    libtensorflow=tasks.own(ENTRY, LIBRARY_TASK),
    wheel=tasks.own(ENTRY, WHEEL_TASK),
)
