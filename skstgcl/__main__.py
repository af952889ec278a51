import sys

from skstgcl.cli import main

sys.exit(main())
