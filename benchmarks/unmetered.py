"""`calibrant` with its metrics and logs cut out, to measure what they cost."""

import logging

from prometheus_client import Counter, Histogram

from calibrant.cli import main

Counter.inc = Histogram.observe = lambda *_: None
logging.disable()
main()
