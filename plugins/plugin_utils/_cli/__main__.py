"""For a collection that came from Galaxy, which installs no command."""

import sys

from .main import main

sys.exit(main())
