"""Where the tests keep their files: in memory if there is room, since the databases sync to disk at every commit."""

import os
import shutil
import tempfile
from pathlib import Path

_MEMORY = Path("/dev/shm")
_ROOM_BYTES = 4 * 1024**3


def scratch_root():
    is_usable = os.access(_MEMORY, os.W_OK) and not os.statvfs(_MEMORY).f_flag & os.ST_NOEXEC
    return _MEMORY if is_usable and shutil.disk_usage(_MEMORY).free > _ROOM_BYTES else Path(tempfile.gettempdir())
