"""Tiny wheels, an index that serves them, and a project whose backend needs nothing."""

import io
import zipfile
from urllib.parse import quote

from tests.support import write

BACKEND = '''
    """Runs build.py, which may change `files`, `version`, `tag` and `requires`, and packs it."""
    import zipfile

    def build_wheel(folder, config_settings=None, metadata_directory=None):
        made = {"files": {}, "version": "1", "tag": "py3-none-any", "requires": []}
        exec(open("build.py").read(), made)
        name, tag = f"app-{made['version']}", made["tag"]
        metadata = f"Metadata-Version: 2.1\\nName: app\\nVersion: {made['version']}\\n"
        metadata += "Provides-Extra: test\\n"
        metadata += "".join(f"Requires-Dist: {each}\\n" for each in made["requires"])
        info = {
            "METADATA": metadata,
            "WHEEL": f"Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: {tag}\\n",
        }
        files = made["files"] | {f"{name}.dist-info/{file}": text for file, text in info.items()}
        record = f"{name}.dist-info/RECORD"
        files[record] = "".join(f"{file},,\\n" for file in [*files, record])
        with zipfile.ZipFile(f"{folder}/{name}-{tag}.whl", "w") as wheel:
            for file, data in files.items():
                wheel.writestr(file, data)
        return f"{name}-{tag}.whl"
'''


def project(folder, build="", build_requires=()):
    """Write the project `app`, whose build runs the Python text `build`."""
    system = f'requires = {[*build_requires]}\nbuild-backend = "backend"\nbackend-path = ["."]'
    write(folder / "pyproject.toml", f"[build-system]\n{system}\n")
    write(folder / "backend.py", BACKEND)
    write(folder / "build.py", build)
    return folder


def offer(server, name, version, code="", *, page="", metadata=(), alone=True):
    """Put a wheel on a page of the server: the package's own in /simple, unless `page` says."""
    module, data = name.replace("-", "_"), io.BytesIO()
    file, page = f"{module}-{version}-py3-none-any.whl", page or f"/simple/{name}/"
    with zipfile.ZipFile(data, "w") as wheel:
        info = f"{module}-{version}.dist-info"
        wheel.writestr(f"{module}.py", code or f"__version__ = '{version}'")
        fields = "Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", *metadata
        wheel.writestr(f"{info}/METADATA", "\n".join(fields) + "\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/RECORD", "")
    server.files[f"/{file}"] = data.getvalue()
    start = b"<!DOCTYPE html>"
    earlier = start if alone else server.files.get(page, start)
    server.files[page] = earlier + f'<a href="/{quote(file)}">{file}</a>'.encode()


def only_from(server):
    """The variables that make the server pip's one index."""
    return {"PIP_CONFIG_FILE": "/dev/null", "PIP_INDEX_URL": f"{server.url}/simple"}
