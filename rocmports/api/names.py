"""Every name of `rocmports.api`. Import them from there."""
# mypy: implicit-reexport

from rocmports.archive.extract import extract as extract_archive
from rocmports.archive.writer import write as write_archive
from rocmports.binary.forwarder import exported_functions, write_forwarder
from rocmports.bundle import steps as bundle
from rocmports.bundle.audit.steps import audit_libraries
from rocmports.bundle.contents.binary import needed_libraries
from rocmports.bundle.contents.policy import is_rocm_library
from rocmports.cli.commands import port as tasks
from rocmports.cli.python_adapter import run
from rocmports.config import options
from rocmports.config.settings import Settings
from rocmports.errors import BadInput, Error, Failed, Infra, Unsupported
from rocmports.fetch.download import under_own_name
from rocmports.gpus.hip_log import VARIABLE_NAMES as GPU_LOG_VARIABLES
from rocmports.plan.environment import Rocm
from rocmports.plan.job import Job, Source
from rocmports.plan.origins import Offer, Origin
from rocmports.plan.port import Answer, Entry, Port, QueryTask, RunTask, Stage, Suite
from rocmports.plan.release_choice import first_release
from rocmports.plan.steps import (
    DOCKER,
    HOUR,
    OUT,
    Arg,
    Call,
    Clone,
    Command,
    Copy,
    Download,
    Image,
    Layer,
    Output,
    Runtime,
    Step,
    join,
    parts,
)
from rocmports.recipes.builds import BUILD, SOURCE, Build, command_build, find_built, publish
from rocmports.recipes.cmake import cmake_build
from rocmports.recipes.ctest import run_ctest
from rocmports.recipes.gtest import GtestPrograms, run_gtest
from rocmports.recipes.pip import Installed, install_wheels
from rocmports.recipes.program import MetricPattern, run_program
from rocmports.recipes.pytest import run_pytest
from rocmports.recipes.wheels import WheelBuild, wheel_build
from rocmports.results.division import Shard
from rocmports.results.junit import read as read_junit
from rocmports.results.model import WHOLE_STEP, Case, CellResult, Division, Metric, Record, Verdict
from rocmports.rocm import versions
from rocmports.rocm.releases import Release
from rocmports.rocm.targets import members as family_members
from rocmports.run.run_folder import Run
from rocmports.system.files import digest, keep_out_of_git, replacing, sha256, write_text
from rocmports.text import MIB, hide_credentials, read_log, read_text, slug, tail, words
from rocmports.text import clean as clean_text
from rocmports.yamlfile import load as load_yaml
