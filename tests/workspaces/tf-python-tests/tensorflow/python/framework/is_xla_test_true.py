def is_xla_enabled():
    return True
