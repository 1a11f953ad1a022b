"""The steps of a run, apart from how a module reaches a host. The actions and the simulator both drive them."""

import importlib.util

if importlib.util.find_spec("pydantic") is None:  # Galaxy installs no Python packages
    raise ImportError("gpuqual needs pydantic on the controller, beside ansible-core: pip install 'pydantic>=2.9'")
