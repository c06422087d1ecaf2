"""What happens once, on import. It starts no thread and opens no GPU."""

import atexit
import contextlib

from tilegemm import _kernel_settings, _threads, _tilegemm
from tilegemm._errors import DeviceError
from tilegemm._integrations import threadpoolctl
from tilegemm._tuning import profiles


def configure() -> None:
    _kernel_settings.apply()
    _threads.set_num_threads(_threads.default_thread_count())
    profiles.apply_stored()
    threadpoolctl.register()
    atexit.register(_drain_gpus)


def _drain_gpus() -> None:
    """A driver that is still running our work can crash while the process shuts down."""
    with contextlib.suppress(DeviceError):
        _tilegemm.synchronize_for_exit()
