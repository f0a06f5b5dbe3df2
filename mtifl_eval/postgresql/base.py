"""Django's PostgreSQL backend, with JIT off and a check on connection poolers.

Invariant: a connection is one server session for as long as it is open. Advisory locks,
server-side cursors and temporary tables belong to the session. Under transaction pooling, two
processes can hold one lock at once, and a lock outlives the process that took it.
"""

from contextlib import closing
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.db.backends.postgresql import base


class DatabaseWrapper(base.DatabaseWrapper):
    has_checked_pool_mode = False  # once a process, because the check opens a second connection

    def init_connection_state(self) -> None:
        if not DatabaseWrapper.has_checked_pool_mode:
            self._require_session_pooling()
            DatabaseWrapper.has_checked_pool_mode = True
        super().init_connection_state()
        # JIT compilation of a selection's query takes longer than running it. This is not a
        # startup option, because PgBouncer rejects the `options` parameter.
        with self.connection.cursor() as cursor:
            cursor.execute("SET jit = off")

    def _require_session_pooling(self) -> None:
        # A pooler reports a process id of its own when a client connects.
        if _query_backend_pid(self.connection) == self.connection.info.backend_pid:
            return
        with closing(self.get_new_connection(self.get_connection_params())) as other_connection:
            other_connection.autocommit = True
            pids, other_pids = set(), set()
            # Consecutive queries detect round-robin reuse, and alternating ones detect LIFO reuse.
            for _ in range(3):
                pids |= {_query_backend_pid(self.connection) for _ in range(2)}
                other_pids |= {_query_backend_pid(other_connection) for _ in range(2)}
        if len(pids) > 1 or len(other_pids) > 1 or pids == other_pids:
            self.close()
            raise ImproperlyConfigured(
                "DATABASE_URL names a pooler that shares server sessions between clients, which "
                "breaks locks and cursors; set pool_mode=session for this database, or connect "
                "to PostgreSQL directly."
            )


def _query_backend_pid(connection: Any) -> int:
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_backend_pid()")
        return cursor.fetchone()[0]
