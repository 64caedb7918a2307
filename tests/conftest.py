import os

from hypothesis import HealthCheck, settings

os.environ["MPLBACKEND"] = "agg"
# `make test-fast` uses a debug build, and some tests read the stderr of a subprocess.
os.environ["PYTHONWARNINGS"] = "ignore:fbeta was built in debug mode"

_common_settings = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("seeded", derandomize=True, max_examples=200, **_common_settings)
settings.register_profile("thorough", max_examples=5000, **_common_settings)
settings.load_profile("seeded")
