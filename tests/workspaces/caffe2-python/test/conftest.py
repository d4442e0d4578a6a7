from beside_conftest import add_options
from torch.testing._internal import common_utils


def pytest_addoption(parser):
    add_options(parser)


def pytest_configure(config):
    common_utils.parse_cmd_line_args()
