"""Each Python that the tests start runs this, and spends less time collecting its imports."""

import atexit
import gc

gc.set_threshold(20_000)
atexit.register(gc.freeze)
