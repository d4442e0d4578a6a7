"""Programs that hold no test, as CMake plans them and as gtest reports them."""

from hypothesis import given
from hypothesis import strategies as st

from frameworks.caffe2.build import linked_programs
from rocmports.plan.steps import Output
from rocmports.recipes import gtest_results
from tests.support import write


@given(st.dictionaries(st.text("aZ_0", min_size=1, max_size=6), st.booleans()))
def test_only_objects_count_and_libraries_do_not(programs):
    lines = ["build lib/libc10.so: CXX_SHARED_LIBRARY_LINKER__c10_Release | a.o"]
    for name, has_object in programs.items():
        objects = " CMakeFiles/a.dir/a.cpp.o" if has_object else ""
        lines += [f"build bin/{name}: CXX_EXECUTABLE_LINKER__{name}_Release{objects} | lib/a.so"]
        lines += [f"  TARGET_FILE = bin/{name}", f"build {name}: phony bin/{name}"]
    assert linked_programs("\n".join(lines)) == programs


def test_an_empty_program_is_skipped_unless_a_filter_emptied_it(tmp_path):
    write(tmp_path / "ctest.xml", '<testsuite><testcase name="a" status="run"/></testsuite>')
    write(tmp_path / "gtest/a.xml", '<testsuites tests="0"/>')
    output = Output(0, write(tmp_path / "log"), tmp_path)
    (case,) = gtest_results.read({}, (), output).cases
    assert (case.name, case.outcome, case.message) == ("a", "skipped", "the program holds no test")
    assert gtest_results.read({}, ("a/Absent.Test",), output).cases == []
