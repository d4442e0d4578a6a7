"""whisper.cpp's invoke tasks."""

from invoke import Collection

from rocmports.api import Entry, tasks

from .flags import OPTIONS

ENTRY = Entry("whisper", f"{__package__}.port", OPTIONS)

ns = Collection(
    ENTRY.id,
    image=tasks.image(ENTRY),
    build=tasks.build(ENTRY),
    test=tasks.test(ENTRY),
    bundle=tasks.bundle(ENTRY),
    shell=tasks.shell(ENTRY),
    exec=tasks.execute(ENTRY),
)
