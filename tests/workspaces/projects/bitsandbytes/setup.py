from setuptools import Distribution, setup
from setuptools.command.build_py import build_py


class WithLibrary(Distribution):
    def has_ext_modules(self):
        return True


class CMakeFirst(build_py):
    """CMake writes its library into the package, where build_py then collects it."""

    def run(self):
        self.run_command("build_cmake")
        super().run()


setup(
    version="0.48.1.dev0",
    cmake_source_dir=".",
    distclass=WithLibrary,
    cmdclass={"build_py": CMakeFirst},
)
