"""Reading the pages of dedupe keys, on a connection that does not see the commit under way."""

from collections.abc import Collection

from filedge.audit.store import Audit


class KeyPages:
    def __init__(self, audit: Audit, forget: Collection[str]) -> None:
        """`forget` has the hashes of files whose keys no longer count, besides those that are superseded."""
        self.audit, self.db = audit, audit.connect()
        self.gone: dict[str, list[int]] = {}
        marks = ", ".join("?" * len(forget))
        gone = f"SELECT commit_id, number FROM loads WHERE state = 'superseded' OR file_hash IN ({marks})"
        for commit_id, number in audit.query(gone, *forget):
            self.gone.setdefault(commit_id, []).append(number)

    def close(self) -> None:
        self.db.close()

    def index(self, space: str) -> list[tuple[int, int, int]]:
        """Each page's id, and the lowest and highest prefix of its keys."""
        with self.audit.guard():
            return self.db.execute("SELECT id, low, high FROM key_pages WHERE space = ?", [space]).fetchall()

    def page(self, id: int) -> tuple[bytes, bytes, list[int]]:
        """Its digests, each one's file by its number in the commit, and the numbers that no longer count."""
        with self.audit.guard():
            query = "SELECT commit_id, digests, files FROM key_pages WHERE id = ?"
            commit_id, digests, files = self.db.execute(query, [id]).fetchone()
        return digests, files, self.gone.get(commit_id, [])
