def add_options(parser):
    parser.addoption("--num-shards", type=int)
