"""``python -m bayes_gbs`` is the command ``bayes-gbs``."""

import sys

from bayes_gbs._cli.main import main

if __name__ == "__main__":
    sys.exit(main())
