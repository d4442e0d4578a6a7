"""Start-up is not repeated work, and Ctrl-C or a reader that leaves early ends it quietly."""

import os

import pytest

from tests.support import REPOSITORY, write


@pytest.mark.parametrize("entry", [["rocmports"], ["invoke", "--search-root", REPOSITORY]])
@pytest.mark.parametrize("python_flags", [[], ["-B"]])
def test_a_tasks_modules_are_compiled_once(cli, tmp_path, entry, python_flags):
    cli.env["PYTHONPYCACHEPREFIX"] = cache = tmp_path / "bytecode"
    cli("rocm.list", program=[cli.program[0], *python_flags, "-m", *entry])
    # The first is loaded to list the tasks, and the second only when one runs.
    for module in ("cli/invoke_adapter", "config/precedence"):
        assert bool(list(cache.glob(f"**/rocmports/{module}.*.pyc"))) == (not python_flags)


@pytest.mark.parametrize("entry", [["rocmports"], ["invoke", "--search-root", REPOSITORY]])
def test_listing_tasks_loads_no_ports_steps(cli, entry):
    done = cli("--list", program=[cli.program[0], "-X", "importtime", "-m", *entry])
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "rocmports.cli.task" in loaded
    assert not loaded & {"rocmports.plan.steps", "rich"}


def test_invokes_own_settings_file_is_still_read(cli, tmp_path):
    cli.env["INVOKE_RUNTIME_CONFIG"] = write(tmp_path / "invoke.yaml", "run: {dry: true}")
    assert "rocm.list has no dry run" in cli("rocm.list", status=2).text


@pytest.mark.parametrize("text", ["run: [", "- a", "run: 3"])
@pytest.mark.parametrize("variable", ["HOME", "INVOKE_RUNTIME_CONFIG"])
def test_a_wrong_settings_file_of_invokes_gets_one_message(cli, tmp_path, variable, text):
    path = write(tmp_path / "home/.invoke.yaml", text)
    cli.env[variable] = path.parent if variable == "HOME" else path
    (line,) = cli("rocm.list", status=2).text.splitlines()
    assert line.startswith("error: invoke cannot use its own settings (")


@pytest.mark.parametrize("module", ["invoke", "rocmports.cli.commands", "yaml", "rich"])
def test_ctrl_c_during_an_import(cli, tmp_path, module):
    hook = f"""
        import signal, sys
        def interrupt(event, arguments):
            if event == "import" and arguments[0] == {module!r}:
                signal.raise_signal(signal.SIGINT)
        sys.addaudithook(interrupt)
        from rocmports.__main__ import main
        sys.exit(main())
    """
    program = [cli.program[0], write(tmp_path / "start.py", hook)]
    done = cli("whisper.image", "--dry-run", program=program, status=130)
    assert done.text in ("", "error: interrupted.\n")


@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize("words", ["--help", "--list", "--help run", "run --rocm --help"])
def test_help_into_a_closed_pipe(cli, words, unbuffered):
    cli.env["PYTHONUNBUFFERED"] = unbuffered
    reading, writing = os.pipe()
    os.close(reading)
    with cli.start(*words.split(), stdout=writing) as child:
        os.close(writing)
        assert (child.stderr.read(), child.wait()) == ("", 141)
