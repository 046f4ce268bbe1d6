"""The table of kinds. A domain may lay its own over it."""

from typing import Final

from simlayer.faults.fault import Fault
from simlayer.faults.kinds.auth_expired import AuthExpired
from simlayer.faults.kinds.corrupt_schema import CorruptSchema
from simlayer.faults.kinds.disk_full import DiskFull
from simlayer.faults.kinds.empty import Empty
from simlayer.faults.kinds.error import Error
from simlayer.faults.kinds.latency import Latency
from simlayer.faults.kinds.lost_reply import LostReply
from simlayer.faults.kinds.misleading import Misleading
from simlayer.faults.kinds.paginate import Paginate
from simlayer.faults.kinds.partial_batch import PartialBatch
from simlayer.faults.kinds.permission_denied import PermissionDenied
from simlayer.faults.kinds.rate_limit import RateLimit
from simlayer.faults.kinds.read_only import ReadOnly
from simlayer.faults.kinds.stale import Stale
from simlayer.faults.kinds.timeout import Timeout
from simlayer.faults.kinds.truncate import Truncate

KINDS: Final[dict[str, type[Fault]]] = {
    "error": Error,
    "timeout": Timeout,
    "rate_limit": RateLimit,
    "permission_denied": PermissionDenied,
    "auth_expired": AuthExpired,
    "lost_reply": LostReply,
    "partial_batch": PartialBatch,
    "paginate": Paginate,
    "empty": Empty,
    "truncate": Truncate,
    "stale": Stale,
    "corrupt_schema": CorruptSchema,
    "misleading": Misleading,
    "latency": Latency,
    "read_only": ReadOnly,
    "disk_full": DiskFull,
}
